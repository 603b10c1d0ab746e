apiVersion: backup.example.com/v1
kind: Archive
metadata: {name: ledger, namespace: storefront}
spec:
  region: north
  key: first
  tier: warm
  days: 30
  shards: 4
  zones: [north-a, north-b]
  readers: [audit, finance]
  source: {namespace: storefront, claim: media}
  copies:
    - {name: near, target: disk, count: 2}
    - {name: far, target: tape}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: sealed, namespace: storefront}
immutable: true
data: {colour: blue, empty: ""}
binaryData: {icon: AAAB}
---
apiVersion: v1
kind: Secret
metadata: {name: sealed, namespace: storefront}
immutable: true
data: {token: ZXhhbXBsZQ==}
stringData: {user: example}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: restored, namespace: storefront}
spec:
  accessModes: [ReadWriteOnce, ReadOnlyMany]
  volumeName: disk-1
  dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: nightly}
  resources: {requests: {storage: 8Gi}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: attached}
spec:
  capacity: {storage: 8Gi}
  accessModes: [ReadWriteOnce]
  csi: {driver: disk.csi.example.com, volumeHandle: disk-1, volumeAttributes: {type: ssd}}
---
apiVersion: v1
kind: Service
metadata: {name: pinned, namespace: storefront}
spec:
  type: LoadBalancer
  clusterIP: 10.96.0.20
  loadBalancerClass: example.com/edge
  externalTrafficPolicy: Local
  healthCheckNodePort: 30020
  ports: [{port: 443}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: waiting, namespace: storefront}
spec:
  suspend: true
  completionMode: Indexed
  completions: 3
  parallelism: 3
  template:
    spec:
      restartPolicy: Never
      nodeSelector: {pool: batch}
      volumes: [{name: settings, configMap: {name: sealed}}]
      containers:
        - name: main
          image: registry.example.com/worker
          ports: [{containerPort: 80}]
          livenessProbe: {httpGet: {port: 80}}
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: plain, namespace: storefront}
spec:
  selector: {matchLabels: {app: plain}}
  template:
    metadata: {labels: {app: plain, tier: web}}
    spec: {containers: [{name: main, image: "registry.example.com/plain:1"}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: scoped, namespace: storefront}
spec: {hard: {pods: "10"}, scopes: [NotTerminating, NotBestEffort]}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disk}
spec: {podInfoOnMount: true}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: gold}
driverName: disk.csi.example.com
parameters: {iops: "3000"}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sandbox}
handler: runsc
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: outside, namespace: storefront}
addressType: IPv4
endpoints: []
