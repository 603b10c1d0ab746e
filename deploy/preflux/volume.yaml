apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: preflux
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
