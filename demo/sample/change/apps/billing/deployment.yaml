apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing-api
  namespace: billing
spec:
  selector:
    matchLabels:
      app: billing-api
  template:
    metadata:
      labels:
        app: billing-api
    spec:
      serviceAccountName: billing-api
      containers:
        - name: api
          image: registry.example.com/billing-api:1.4.0
          resources:
            limits:
            cpu: 500m
            memory: 256Mi
            requests:
            cpu: 100m
            memory: 128Mi
