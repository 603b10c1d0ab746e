apiVersion: v1
kind: Namespace
metadata:
  name: flux-system
---
apiVersion: v1
kind: Namespace
metadata:
  name: storefront
---
apiVersion: v1
kind: Namespace
metadata:
  name: monitoring
