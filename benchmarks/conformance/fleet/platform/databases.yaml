apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.data.example.com
spec:
  group: data.example.com
  scope: Namespaced
  names: {kind: Database, plural: databases, singular: database}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [engine, storage]
              x-kubernetes-validations:
                - rule: self.readReplicas < self.instances
                  message: one instance must be left to write
                - rule: "!self.highAvailability || self.instances >= 3"
                  message: high availability needs three instances
              properties:
                engine: {type: string, enum: [postgres, mysql]}
                version: {type: string, pattern: '^\d+\.\d+$'}
                instances: {type: integer, format: int32, minimum: 1, maximum: 9, default: 1}
                readReplicas: {type: integer, minimum: 0, default: 0}
                highAvailability: {type: boolean, default: false}
                maxConnections: {x-kubernetes-int-or-string: true}
                storage:
                  type: object
                  required: [size]
                  properties:
                    size: {type: string, pattern: '^\d+(Mi|Gi|Ti)$'}
                    className: {type: string, minLength: 1, maxLength: 63}
                allowedNetworks:
                  type: array
                  x-kubernetes-list-type: set
                  items: {type: string, format: cidr}
                users:
                  type: array
                  maxItems: 16
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string, maxLength: 32, pattern: '^[a-z][a-z0-9_]*$'}
                      privileges:
                        type: array
                        minItems: 1
                        items: {type: string, enum: [Read, Write, Admin]}
                backup:
                  type: object
                  x-kubernetes-validations:
                    - rule: has(self.bucket) != has(self.volumeClaim)
                      message: give either a bucket or a volume claim
                  properties:
                    retention: {type: string, format: duration}
                    bucket: {type: string, format: uri}
                    volumeClaim: {type: string}
                parameters:
                  type: object
                  additionalProperties: {type: string}
                extensions:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
