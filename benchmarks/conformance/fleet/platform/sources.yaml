apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: catalogue
  namespace: flux-system
spec:
  interval: 5m
  url: https://git.example.com/acme/catalogue
  ref:
    branch: main
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: acme-charts
  namespace: flux-system
spec:
  interval: 1h
  url: https://charts.example.com
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: dashboards-chart
  namespace: monitoring
spec:
  interval: 1h
  url: oci://registry.example.com/charts/dashboards
  ref:
    tag: 4.2.0
