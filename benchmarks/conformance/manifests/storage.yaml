apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: media
  namespace: storefront
spec:
  accessModes:
    - ReadWriteMany
  volumeMode: Filesystem
  storageClassName: shared-files
  selector:
    matchLabels:
      content: media
  resources:
    requests:
      storage: 50Gi
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: media-archive
  labels:
    content: media
spec:
  capacity:
    storage: 500Gi
  accessModes:
    - ReadWriteMany
  persistentVolumeReclaimPolicy: Retain
  storageClassName: shared-files
  mountOptions:
    - nfsvers=4.1
  nfs:
    server: nas.example.com
    path: /exports/media
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: local-disk-1
spec:
  capacity:
    storage: 1Ti
  accessModes: [ReadWriteOnce]
  local:
    path: /mnt/disks/ssd1
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions:
            - key: kubernetes.io/hostname
              operator: In
              values:
                - worker-1
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: fast-ssd
  annotations:
    storageclass.kubernetes.io/is-default-class: "false"
provisioner: disk.csi.example.com
reclaimPolicy: Delete
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters:
  type: ssd
  iops: "3000"
  encrypted: "true"
