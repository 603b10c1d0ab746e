apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: archives.backup.example.com
spec:
  group: backup.example.com
  scope: Namespaced
  names: {kind: Archive, plural: archives}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-validations:
                - {rule: "!has(oldSelf.region) || has(self.region)", message: region cannot be removed}
                - {rule: "has(self.key) == has(oldSelf.key)", message: key cannot come or go}
                - {rule: "!oldSelf.locked || self.locked", message: a lock stays}
              properties:
                region:
                  type: string
                  x-kubernetes-validations: [{rule: self == oldSelf, message: region is immutable}]
                key: {type: string}
                note: {type: string}
                locked: {type: boolean, default: false}
                tier:
                  type: string
                  enum: [hot, warm, cold]
                  default: hot
                  x-kubernetes-validations: [{rule: "oldSelf != 'cold' || self == 'cold'"}]
                format:
                  type: string
                  default: tar
                  x-kubernetes-validations: [{rule: self == oldSelf}]
                days:
                  type: integer
                  x-kubernetes-validations: [{rule: self >= oldSelf, message: days can only grow}]
                shards:
                  type: integer
                  x-kubernetes-validations:
                    - {rule: "!oldSelf.hasValue() || self == oldSelf.value()", optionalOldSelf: true}
                zones:
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: set
                  items: {type: string, maxLength: 32}
                  x-kubernetes-validations: [{rule: self == oldSelf}]
                readers:
                  type: array
                  maxItems: 8
                  items: {type: string, maxLength: 32}
                  x-kubernetes-validations: [{rule: "oldSelf.all(name, name in self)"}]
                source:
                  type: object
                  x-kubernetes-validations: [{rule: self == oldSelf}]
                  properties:
                    namespace: {type: string}
                    claim: {type: string}
                    depth: {type: integer, default: 1}
                copies:
                  type: array
                  maxItems: 8
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string, maxLength: 32}
                      count: {type: integer}
                      target:
                        type: string
                        maxLength: 64
                        x-kubernetes-validations: [{rule: self == oldSelf}]
