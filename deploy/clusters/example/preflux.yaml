apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: preflux
  namespace: flux-system
spec:
  interval: 1h
  retryInterval: 2m
  timeout: 5m
  path: ./preflux
  prune: true
  wait: true
  sourceRef:
    kind: GitRepository
    name: flux-system
  images:
    - name: preflux
      newName: registry.example.com/preflux # a placeholder: no image is published
      newTag: 0.1.0
