apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: preflux
resources:
  - namespace.yaml
  - volume.yaml
  - deployment.yaml
  - service.yaml
