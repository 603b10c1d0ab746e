apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: catalogue
  namespace: flux-system
spec:
  interval: 30m
  retryInterval: 2m
  timeout: 5m
  dependsOn:
    - name: platform
  sourceRef:
    kind: GitRepository
    name: catalogue
  path: ./deploy/production
  targetNamespace: storefront
  prune: true
  wait: false
  deletionPolicy: Orphan
  decryption:
    provider: sops
    secretRef:
      name: sops-age
  healthChecks:
    - apiVersion: apps/v1
      kind: Deployment
      name: catalogue
      namespace: storefront
  images:
    - name: catalogue
      newTag: "1.20"
  postBuild:
    substitute:
      REGION: eu-west
      REPLICAS: "2"
    substituteFrom:
      - kind: ConfigMap
        name: cluster-settings
        optional: true
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: search
  namespace: storefront
spec:
  interval: 1h
  releaseName: search
  maxHistory: 3
  chart:
    spec:
      chart: search-engine
      version: "8.5"
      reconcileStrategy: ChartVersion
      sourceRef:
        kind: HelmRepository
        name: acme-charts
        namespace: flux-system
  install:
    crds: CreateReplace
    remediation:
      retries: 3
  upgrade:
    cleanupOnFail: true
    remediation:
      strategy: rollback
  driftDetection:
    mode: enabled
    ignore:
      - paths: ["/spec/replicas"]
        target:
          kind: Deployment
  valuesFrom:
    - kind: Secret
      name: search-credentials
      valuesKey: password
      targetPath: auth.password
  values:
    replicaCount: 2
    resources:
      requests:
        cpu: 500m
        memory: 2Gi
      limits:
        memory: 2Gi
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: dashboards
  namespace: monitoring
spec:
  interval: 15m
  timeout: 10m
  chartRef:
    kind: OCIRepository
    name: dashboards-chart
  test:
    enable: true
  postRenderers:
  - kustomize:
      images:
      - name: dashboards
        newName: registry.example.com/mirror/dashboards
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: warehouse
  namespace: flux-system
spec:
  interval: 5m
  timeout: 60s
  url: ssh://git@git.example.com/acme/warehouse
  ref:
    semver: ">=1.0.0"
  secretRef:
    name: warehouse-deploy-key
  verify:
    mode: HEAD
    secretRef:
      name: signing-keys
  ignore: |
    /*
    !/deploy
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: partner-charts
  namespace: flux-system
spec:
  type: oci
  provider: generic
  interval: 12h
  url: oci://registry.example.com/partner
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: edge-chart
  namespace: flux-system
spec:
  interval: 10m
  url: oci://registry.example.com/charts/edge
  ref:
    tag: "3.1"
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
  verify:
    provider: cosign
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: Bucket
metadata:
  name: price-lists
  namespace: flux-system
spec:
  interval: 5m
  provider: generic
  bucketName: price-lists
  endpoint: objects.example.com
  sts:
    provider: ldap
    endpoint: https://sts.example.com
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Provider
metadata:
  name: team-chat
  namespace: flux-system
spec:
  type: slack
  channel: deployments
  timeout: 15s
  secretRef:
    name: chat-webhook
---
apiVersion: notification.toolkit.fluxcd.io/v1beta3
kind: Alert
metadata:
  name: failures
  namespace: flux-system
spec:
  providerRef:
    name: team-chat
  eventSeverity: error
  eventMetadata:
    cluster: production
  eventSources:
    - kind: Kustomization
      name: "*"
    - kind: HelmRelease
      name: search
      namespace: storefront
---
apiVersion: notification.toolkit.fluxcd.io/v1
kind: Receiver
metadata:
  name: pushes
  namespace: flux-system
spec:
  type: github
  events: [ping, push]
  secretRef:
    name: receiver-token
  resources:
    - kind: GitRepository
      name: catalogue
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageRepository
metadata:
  name: checkout
  namespace: flux-system
spec:
  image: registry.example.com/shop/checkout
  interval: 5m
  exclusionList:
    - '^.*\.sig$'
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImagePolicy
metadata:
  name: checkout
  namespace: flux-system
spec:
  imageRepositoryRef:
    name: checkout
  digestReflectionPolicy: Always
  interval: 10m
  filterTags:
    pattern: '^main-[a-f0-9]+-(?P<built>\d+)$'
    extract: $built
  policy:
    numerical:
      order: asc
---
apiVersion: image.toolkit.fluxcd.io/v1
kind: ImageUpdateAutomation
metadata:
  name: catalogue
  namespace: flux-system
spec:
  interval: 30m
  sourceRef:
    kind: GitRepository
    name: catalogue
  git:
    commit:
      author:
        name: Image updater
        email: updater@example.com
    push:
      branch: image-updates
  update:
    path: ./deploy
    strategy: Setters
