apiVersion: data.example.com/v1
kind: Database
metadata:
  name: orders
  namespace: storefront
  labels:
    tier: data
spec:
  engine: postgres
  version: "16.4"
  instances: 3
  readReplicas: 2
  highAvailability: true
  maxConnections: 200
  storage:
    size: 100Gi
    className: fast-ssd
  allowedNetworks:
    - 10.0.0.0/8
    - 172.16.0.0/12
  users:
    - name: checkout
      privileges: [Read, Write]
    - name: reports
      privileges:
        - Read
  backup:
    retention: 72h
    bucket: s3://backups/orders
  parameters:
    shared_buffers: 2GB
    max_wal_senders: "10"
  extensions:
    postgis:
      enabled: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.messaging.example.com
spec:
  group: messaging.example.com
  scope: Namespaced
  names:
    kind: Queue
    plural: queues
    singular: queue
    shortNames:
      - mq
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required:
                - partitions
              properties:
                partitions:
                  type: integer
                  minimum: 1
                consumers:
                  type: array
                  items:
                    type: string
