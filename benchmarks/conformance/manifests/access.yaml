apiVersion: v1
kind: ServiceAccount
metadata:
  name: checkout
  namespace: storefront
  annotations:
    identity.example.com/role: shop-checkout
automountServiceAccountToken: false
imagePullSecrets:
  - name: registry-login
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leader-election
  namespace: storefront
rules:
  - apiGroups: [""]
    resources: ["configmaps"]
    resourceNames: ["checkout-settings"]
    verbs: ["get", "watch"]
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: metrics-reader
  labels:
    rbac.example.com/aggregate-to-monitoring: "true"
rules:
- apiGroups:
  - ""
  resources:
  - nodes/metrics
  - pods
  verbs:
  - list
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leader-election
  namespace: storefront
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: leader-election
subjects:
  - kind: ServiceAccount
    name: checkout
    namespace: storefront
  - kind: Group
    apiGroup: rbac.authorization.k8s.io
    name: shop-developers
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: metrics-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: metrics-reader
subjects:
- kind: ServiceAccount
  name: node-agent
  namespace: monitoring
- kind: User
  name: oncall@example.com
