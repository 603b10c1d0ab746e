"""The texts of the seeded fleet. Most go through `str.format`, so a Flux variable is written `${{NAME}}`."""

KUSTOMIZATION = """\
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
"""

CONTROLLERS = """\
# Flux Version: v2.8.8
apiVersion: v1
kind: Namespace
metadata:
  name: flux-system
"""

CONCURRENCY = """\
patches:
  - target:
      kind: Deployment
      name: (kustomize-controller|helm-controller)
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --concurrent=10
"""

SYNC = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: flux-system
  namespace: flux-system
spec:
  interval: 1m0s
  ref:
    branch: main
  secretRef:
    name: flux-system
  url: ssh://git@git.example.com/platform/fleet
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: flux-system
  namespace: flux-system
spec:
  interval: 10m0s
  path: ./clusters/{cluster}
  prune: true
  sourceRef:
    kind: GitRepository
    name: flux-system
"""

SETTINGS = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-settings
  namespace: flux-system
data:
  CLUSTER_NAME: {cluster}
  DOMAIN: {cluster}.example.com
  ZONE: zone-{zone}
"""

FLUX_KUSTOMIZATION = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: {name}
  namespace: flux-system
spec:
  interval: 30m
  timeout: 5m
  path: ./{path}
  prune: true
  wait: true
  sourceRef:
    kind: GitRepository
    name: flux-system
"""

SUBSTITUTION = """\
  postBuild:
    substituteFrom:
      - kind: ConfigMap
        name: cluster-settings
"""

SECRET_VARIABLES = """\
      - kind: Secret
        name: vault-variables
"""

LABELS = """\
labels:
  - pairs:
      example.com/cluster: {cluster}
"""

OUTDATED_LABELS = """\
commonLabels:
  example.com/cluster: {cluster}
"""

NAMESPACE = """\
---
apiVersion: v1
kind: Namespace
metadata:
  name: {team}
  labels:
    pod-security.kubernetes.io/enforce: baseline
"""

HELM_REPOSITORY = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  name: platform
  namespace: flux-system
spec:
  interval: 1h
  url: https://charts.example.com
"""

POLICIES = """\
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: same-namespace
  namespace: {team}
spec:
  podSelector: {{}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {{}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: developers
  namespace: {team}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: {team}-developers
"""

_COMPONENT = """\
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: any
      spec:
        template:
"""

_HARDENED = """\
          spec:
            securityContext:
              runAsNonRoot: true
              seccompProfile:
                type: RuntimeDefault
            containers:
              - name: app
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop: [ALL]
"""

_TRACED = """\
          spec:
            containers:
              - name: tracing
                image: registry.example.com/platform/collector:0.98.0
                args: ["--endpoint=traces.${DOMAIN}:4317"]
"""

_SCRAPED = """\
          metadata:
            annotations:
              prometheus.io/scrape: "true"
              prometheus.io/path: /metrics
"""

COMPONENTS = {"hardened": _COMPONENT + _HARDENED, "traced": _COMPONENT + _TRACED, "scraped": _COMPONENT + _SCRAPED}

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {app}
  labels:
    app.kubernetes.io/name: {app}
    app.kubernetes.io/part-of: {team}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: {app}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {app}
    spec:
      serviceAccountName: {app}
      terminationGracePeriodSeconds: 30
      containers:
        - name: app
          image: registry.example.com/{team}/{app}:{version}
          ports:
            - name: http
              containerPort: {port}
          env:
            - name: CLUSTER
              value: ${{CLUSTER_NAME}}
            - name: DATABASE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {team}-database
                  key: password
          readinessProbe:
            httpGet:
              path: /ready
              port: http
          livenessProbe:
            httpGet:
              path: /alive
              port: http
            initialDelaySeconds: 15
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
          volumeMounts:
            - name: config
              mountPath: /etc/app
      volumes:
        - name: config
          configMap:
            name: {app}
"""

SERVICE = """\
apiVersion: v1
kind: Service
metadata:
  name: {app}
spec:
  selector:
    app.kubernetes.io/name: {app}
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {app}
"""

EXTRAS = {
    "ingress.yaml": """\
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {app}
spec:
  ingressClassName: internal
  rules:
    - host: {app}.${{DOMAIN}}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {app}
                port:
                  name: http
""",
    "disruption-budget.yaml": """\
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {app}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: {app}
""",
    "cleanup.yaml": """\
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {app}-cleanup
spec:
  schedule: "17 3 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: cleanup
              image: registry.example.com/{team}/{app}:{version}
              args: [cleanup, "--zone=${{ZONE}}"]
""",
}

PROPERTIES = """\
server.port={port}
server.address={app}.${{DOMAIN}}
log.format=json
"""

BASE_GENERATOR = """\
configMapGenerator:
  - name: {app}
    files:
      - app.properties
"""

HELM_RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: {app}
spec:
  interval: 1h
  chart:
    spec:
      chart: {app}
      version: {version}
      sourceRef:
        kind: HelmRepository
        name: platform
        namespace: flux-system
  install:
    remediation:
      retries: 3
  values:
    service:
      port: {port}
    ingress:
      enabled: true
      hosts: ["{app}.${{DOMAIN}}"]
"""

RELEASE_PATCH = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: {app}
spec:
  values:
    replicaCount: {replicas}
    resources:
      requests:
        cpu: {cpu}m
        memory: {memory}Mi
"""

DEPLOYMENT_PATCH = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {app}
spec:
  replicas: {replicas}
  template:
    spec:
      containers:
        - name: app
          env:
            - name: QUEUE
              value: {team}.{cluster}
          resources:
            requests:
              cpu: {cpu}m
            limits:
              memory: {memory}Mi
"""

OVERLAY = """\
images:
  - name: registry.example.com/{team}/{app}
    newTag: {version}
configMapGenerator:
  - name: {app}
    namespace: {team}
    behavior: merge
    literals:
      - cluster={cluster}
patches:
  - path: deployment.yaml
"""

JSON_PATCH = """\
  - target:
      kind: Service
    patch: |
      - op: add
        path: /spec/ports/-
        value:
          name: metrics
          port: 9090
"""
