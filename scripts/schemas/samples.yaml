# Valid objects that the generator breaks one field at a time, to learn what the API server enforces.
# Use no field behind a feature gate: with the gate off, it is dropped and not validated.
apiVersion: apps/v1
kind: Deployment
metadata: {name: sample}
spec:
  strategy: {type: Recreate}
  selector: {matchExpressions: [{key: app, operator: Exists}]}
  template:
    metadata: {labels: {app: sample}}
    spec:
      dnsPolicy: Default
      restartPolicy: Always
      os: {name: linux}
      hostAliases: [{ip: 192.0.2.1, hostnames: [sample]}]
      readinessGates: [{conditionType: Sample}]
      schedulingGates: [{name: sample}]
      tolerations: [{key: sample, operator: Exists, effect: NoSchedule}]
      preemptionPolicy: Never
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, nodeAffinityPolicy: Honor, nodeTaintsPolicy: Honor}
      securityContext:
        fsGroupChangePolicy: Always
        seccompProfile: {type: RuntimeDefault}
        appArmorProfile: {type: RuntimeDefault}
        sysctls: [{name: kernel.shm_rmid_forced, value: "1"}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 1, preference: {matchExpressions: [{key: zone, operator: Exists}]}}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              podAffinityTerm: {topologyKey: zone, labelSelector: {matchExpressions: [{key: app, operator: Exists}]}}
      containers:
        - name: sample
          image: sample
          imagePullPolicy: Always
          terminationMessagePolicy: File
          ports: [{containerPort: 80, protocol: TCP}]
          volumeMounts: [{name: config, mountPath: /config, mountPropagation: None}]
          livenessProbe: {httpGet: {port: 80, scheme: HTTP, httpHeaders: [{name: Accept, value: text/plain}]}}
          readinessProbe: {tcpSocket: {port: 80}}
          startupProbe: {grpc: {port: 80}}
          env:
            - {name: A, valueFrom: {configMapKeyRef: {name: sample, key: a}}}
            - {name: B, valueFrom: {secretKeyRef: {name: sample, key: b}}}
            - {name: C, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: D, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
      volumes:
        - {name: config, configMap: {name: sample, items: [{key: a, path: a}]}}
        - {name: claim, persistentVolumeClaim: {claimName: sample}}
        - {name: host, hostPath: {path: /sample, type: Directory}}
        - {name: nfs, nfs: {server: sample, path: /sample}}
        - {name: csi, csi: {driver: sample}}
        - {name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}
        - {name: own, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
        - name: scratch
          ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: sample}
spec:
  podManagementPolicy: Parallel
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: sample}}
  template: {metadata: {labels: {app: sample}}, spec: {containers: [{name: sample, image: sample}]}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], volumeMode: Block, resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: sample}
spec:
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {app: sample}}
  template: {metadata: {labels: {app: sample}}, spec: {containers: [{name: sample, image: sample}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: sample}
spec:
  schedule: "@daily"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      completionMode: NonIndexed
      podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [1]}}]}
      template: {spec: {restartPolicy: Never, containers: [{name: sample, image: sample}]}}
---
apiVersion: v1
kind: Service
metadata: {name: sample}
spec:
  type: NodePort
  sessionAffinity: None
  externalTrafficPolicy: Local
  internalTrafficPolicy: Local
  ipFamilyPolicy: SingleStack
  ipFamilies: [IPv4]
  ports: [{port: 80, protocol: TCP}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: sample}
spec: {accessModes: [ReadWriteOnce], volumeMode: Block, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: sample}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  volumeMode: Block
  persistentVolumeReclaimPolicy: Retain
  csi: {driver: sample, volumeHandle: sample}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: sample}
spec:
  hard: {pods: 1}
  scopes: [NotTerminating]
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: Exists}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: sample}
subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80, protocol: TCP}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: sample}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1]}]
ports: [{port: 80, protocol: TCP}]
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: sample}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sample}, maxReplicas: 2}
---
apiVersion: v1
kind: LimitRange
metadata: {name: sample}
spec: {limits: [{type: Container, max: {cpu: 1}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: sample}
spec:
  rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: sample, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: sample}
spec:
  podSelector: {matchExpressions: [{key: app, operator: Exists}]}
  policyTypes: [Ingress]
  ingress: [{from: [{ipBlock: {cidr: 192.0.2.0/24}}], ports: [{port: 80, protocol: TCP}]}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: sample}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sample}
  maxReplicas: 2
  behavior: {scaleDown: {policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
  metrics:
    - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}
    - {type: Pods, pods: {metric: {name: sample}, target: {type: AverageValue, averageValue: 1}}}
    - type: ContainerResource
      containerResource: {name: cpu, container: sample, target: {type: Utilization, averageUtilization: 80}}
    - type: Object
      object: {describedObject: {kind: Service, name: sample}, metric: {name: sample}, target: {type: Value, value: 1}}
    - type: External
      external:
        metric: {name: sample, selector: {matchExpressions: [{key: app, operator: Exists}]}}
        target: {type: Value, value: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: sample}
spec: {minAvailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: sample}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sample}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sample}
subjects: [{kind: ServiceAccount, name: sample}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sample}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sample}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: sample}
provisioner: sample
reclaimPolicy: Retain
volumeBindingMode: Immediate
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: sample}
value: 1
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: sample}
handler: sample
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: sample}
webhooks:
  - name: sample.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    matchPolicy: Exact
    clientConfig: {service: {name: sample, namespace: default}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: sample}
webhooks:
  - name: sample.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    matchPolicy: Exact
    clientConfig: {service: {name: sample, namespace: default}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: sample}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Exact
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  variables: [{name: sample, expression: "true"}]
  validations: [{expression: "true"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: sample}
spec: {policyName: sample, validationActions: [Deny]}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.sample.example.com}
spec: {group: sample.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: samples.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Sample, plural: samples}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object}}
      additionalPrinterColumns: [{name: Age, type: date, jsonPath: .metadata.creationTimestamp}]
