apiVersion: v1
kind: ServiceAccount
metadata:
  name: billing-api
