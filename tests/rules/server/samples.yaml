# Valid objects that between them reach every check. The recorded mistakes are made in these.
containers:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: default}
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        initContainers:
          - {name: prepare, image: example.com/prepare}
          - {name: proxy, image: example.com/proxy, restartPolicy: Always, startupProbe: {grpc: {port: 9000}}}
        containers:
          - name: main
            image: example.com/main
            imagePullPolicy: Always
            terminationMessagePolicy: File
            ports:
              - {name: http, containerPort: 8080, hostPort: 80, protocol: TCP}
              - {name: metrics, containerPort: 9090, hostPort: 9090}
            resources:
              requests: {cpu: 100m, memory: 64Mi, example.com/gpu: "1"}
              limits: {cpu: "1", memory: 1Gi, example.com/gpu: "1"}
            env:
              - {name: MODE, value: fast}
              - {name: POD, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
              - {name: CORES, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
              - {name: TOKEN, valueFrom: {secretKeyRef: {name: tokens, key: api}}}
            envFrom: [{prefix: APP_, configMapRef: {name: settings}}]
            livenessProbe:
              httpGet: {port: http, path: /, scheme: HTTP, httpHeaders: [{name: Accept, value: text}]}
              successThreshold: 1
              terminationGracePeriodSeconds: 5
            readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 5, successThreshold: 2}
            lifecycle: {preStop: {exec: {command: [stop]}}, postStart: {sleep: {seconds: 2}}}
            securityContext:
              runAsUser: 1000
              allowPrivilegeEscalation: false
              privileged: false
              capabilities: {add: [NET_ADMIN]}
              seccompProfile: {type: Localhost, localhostProfile: profiles/web.json}
              appArmorProfile: {type: RuntimeDefault}
volumes:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, namespace: default}
  spec:
    restartPolicy: Never
    serviceAccountName: web
    containers:
      - name: main
        image: example.com/main
        volumeMounts:
          - {name: settings, mountPath: /etc/web, subPath: web}
          - {name: cache, mountPath: /cache, subPathExpr: $(POD), mountPropagation: None}
        volumeDevices: [{name: data, devicePath: /dev/data}]
    volumes:
      - {name: settings, configMap: {name: settings, defaultMode: 420, items: [{key: a, path: a.txt, mode: 256}]}}
      - {name: cache, emptyDir: {sizeLimit: 1Gi}}
      - {name: data, persistentVolumeClaim: {claimName: data}}
      - {name: keys, secret: {secretName: keys}}
      - {name: node, hostPath: {path: /var/log, type: Directory}}
      - {name: share, nfs: {server: files.example.com, path: /export}}
      - {name: vault, csi: {driver: csi.example.com}}
      - name: facts
        downwardAPI:
          items:
            - {path: labels, fieldRef: {fieldPath: metadata.labels}}
            - {path: cores, resourceFieldRef: {containerName: main, resource: limits.cpu}}
      - name: mixed
        projected:
          sources:
            - secret: {name: keys, items: [{key: a, path: first}, {key: b, path: second}]}
            - serviceAccountToken: {path: token, expirationSeconds: 3600}
      - name: scratch
        ephemeral:
          volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
pod:
  apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: web, namespace: default}
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}, annotations: {example.com/note: text}}
      spec:
        containers: [{name: main, image: example.com/main, ports: [{containerPort: 80, hostPort: 80}]}]
        hostNetwork: true
        hostPID: true
        serviceAccountName: web
        priorityClassName: high
        preemptionPolicy: Never
        os: {name: linux}
        hostname: web
        subdomain: shop
        dnsPolicy: None
        dnsConfig: {nameservers: [192.0.2.1, 192.0.2.2, 192.0.2.3], searches: [example.com], options: [{name: ndots}]}
        hostAliases: [{ip: 192.0.2.9, hostnames: [db.example.com]}]
        readinessGates: [{conditionType: example.com/ready}]
        schedulingGates: [{name: example.com/wait}]
        securityContext:
          fsGroup: 1000
          fsGroupChangePolicy: Always
          supplementalGroups: [10]
          sysctls: [{name: kernel.msgmax, value: "1"}]
        nodeSelector: {disk: ssd}
        tolerations:
          - {key: dedicated, operator: Equal, value: web, effect: NoExecute, tolerationSeconds: 10}
          - {operator: Exists}
        topologySpreadConstraints:
          - {maxSkew: 1, minDomains: 2, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor}
          - {maxSkew: 1, topologyKey: rack, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: web}}}
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions: [{key: zone, operator: In, values: [a]}, {key: cores, operator: Gt, values: ["4"]}]
                  matchFields: [{key: metadata.name, operator: NotIn, values: [old]}]
            preferredDuringSchedulingIgnoredDuringExecution:
              - {weight: 1, preference: {matchExpressions: [{key: fast, operator: Exists}]}}
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - topologyKey: zone
                namespaces: [default]
                labelSelector: {matchLabels: {app: web}}
                namespaceSelector: {matchLabels: {team: shop}}
            preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: {topologyKey: rack}}]
deployment:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: default}
  spec:
    replicas: 2
    minReadySeconds: 5
    progressDeadlineSeconds: 60
    revisionHistoryLimit: 2
    strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}}
    selector: {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: In, values: [front]}]}
    template: &template
      metadata: {labels: {app: web, tier: front}}
      spec: {restartPolicy: Always, containers: [{name: main, image: example.com/main}]}
daemon-set:
  apiVersion: apps/v1
  kind: DaemonSet
  metadata: {name: web, namespace: default}
  spec:
    revisionHistoryLimit: 2
    updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
    selector: {matchLabels: {app: web}}
    template: *template
stateful-set:
  apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db, namespace: default}
  spec:
    replicas: 2
    serviceName: db
    podManagementPolicy: Parallel
    persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain}
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
    selector: {matchLabels: {app: db}}
    template:
      metadata: {labels: {app: db}}
      spec: {containers: [{name: main, image: example.com/main, volumeMounts: [{name: data, mountPath: /data}]}]}
    volumeClaimTemplates:
      - metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
job:
  apiVersion: batch/v1
  kind: Job
  metadata: {name: once, namespace: default}
  spec:
    completionMode: Indexed
    completions: 2
    parallelism: 2
    backoffLimit: 1
    podReplacementPolicy: Failed
    manualSelector: true
    selector: {matchLabels: {app: once}}
    podFailurePolicy:
      rules:
        - {action: FailJob, onExitCodes: {containerName: main, operator: In, values: [3, 42]}}
        - {action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}
    template:
      metadata: {labels: {app: once}}
      spec: {restartPolicy: Never, activeDeadlineSeconds: 60, containers: [{name: main, image: example.com/main}]}
cron-job:
  apiVersion: batch/v1
  kind: CronJob
  metadata: {name: nightly, namespace: default}
  spec:
    schedule: 30 3 * * *
    timeZone: Europe/Paris
    concurrencyPolicy: Forbid
    failedJobsHistoryLimit: 1
    jobTemplate:
      spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: main, image: example.com/main}]}}}
service:
  apiVersion: v1
  kind: Service
  metadata: {name: web, namespace: default}
  spec:
    type: LoadBalancer
    selector: {app: web}
    ports:
      - {name: http, port: 80, targetPort: http, nodePort: 30080, protocol: TCP, appProtocol: http}
      - {name: https, port: 443, targetPort: 8443, nodePort: 30443}
    sessionAffinity: ClientIP
    sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}
    externalTrafficPolicy: Local
    internalTrafficPolicy: Cluster
    ipFamilyPolicy: SingleStack
    ipFamilies: [IPv4]
    externalIPs: [192.0.2.1]
    loadBalancerClass: example.com/edge
    loadBalancerSourceRanges: [192.0.2.0/24]
headless-service:
  apiVersion: v1
  kind: Service
  metadata: {name: db, namespace: default}
  spec: {type: ClusterIP, clusterIP: None, ports: [{port: 5432}]}
external-service:
  apiVersion: v1
  kind: Service
  metadata: {name: db, namespace: default}
  spec: {type: ExternalName, externalName: db.example.com}
endpoints:
  apiVersion: v1
  kind: Endpoints
  metadata: {name: db, namespace: default}
  subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{name: sql, port: 5432}, {name: admin, port: 8080}]}]
ingress:
  apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: web, namespace: default, annotations: {kubernetes.io/ingress.class: edge}}
  spec:
    ingressClassName: edge
    defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: pages}}
    tls: [{hosts: ["*.example.com"], secretName: web-tls}]
    rules:
      - host: web.example.com
        http:
          paths:
            - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
            - {path: /api, pathType: ImplementationSpecific, backend: {service: {name: api, port: {name: http}}}}
ingress-class:
  apiVersion: networking.k8s.io/v1
  kind: IngressClass
  metadata: {name: edge}
  spec: {controller: example.com/edge, parameters: {apiGroup: example.com, kind: Settings, name: edge}}
network-policy:
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: web, namespace: default}
  spec:
    podSelector: {matchLabels: {app: web}}
    policyTypes: [Ingress, Egress]
    ingress: [{from: [{podSelector: {matchLabels: {app: edge}}}], ports: [{port: http}]}]
    egress:
      - to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]
        ports: [{port: 8000, endPort: 9000, protocol: TCP}]
claim:
  apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: data, namespace: default}
  spec:
    accessModes: [ReadWriteOnce, ReadOnlyMany]
    volumeMode: Filesystem
    storageClassName: fast
    selector: {matchLabels: {app: db}}
    dataSource: {kind: PersistentVolumeClaim, name: old}
    resources: {requests: {storage: 1Gi}}
local-volume:
  apiVersion: v1
  kind: PersistentVolume
  metadata: {name: data}
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    persistentVolumeReclaimPolicy: Retain
    local: {path: /mnt/data}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]}}
csi-volume:
  apiVersion: v1
  kind: PersistentVolume
  metadata: {name: data}
  spec:
    accessModes: [ReadWriteOnce]
    capacity: {storage: 1Gi}
    csi: {driver: csi.example.com, volumeHandle: one, nodePublishSecretRef: {name: keys, namespace: default}}
storage-class:
  apiVersion: storage.k8s.io/v1
  kind: StorageClass
  metadata: {name: fast}
  provisioner: csi.example.com
  reclaimPolicy: Retain
  volumeBindingMode: Immediate
  parameters: {type: ssd}
  allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]
role:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: {name: reader, namespace: default}
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
cluster-role:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: reader}
  rules: [{nonResourceURLs: [/metrics], verbs: [get]}]
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: reader}}]}
role-binding:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: reader, namespace: default}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
  subjects: [{kind: ServiceAccount, name: web}, {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "team:shop"}]
cluster-role-binding:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: reader}
  roleRef: {kind: ClusterRole, name: reader}
  subjects: [{kind: ServiceAccount, name: web, namespace: default}]
config-map:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: settings
    namespace: default
    labels: {example.com/app: web}
    annotations: {example.com/note: text}
    finalizers: [example.com/keep]
    ownerReferences: [{apiVersion: v1, kind: Service, name: web, uid: "1"}]
  data: {mode: fast}
  binaryData: {icon: AAAA}
tls-secret:
  apiVersion: v1
  kind: Secret
  metadata: {name: keys, namespace: default}
  type: kubernetes.io/tls
  data: {tls.crt: AAAA}
  stringData: {tls.key: text}
registry-secret:
  apiVersion: v1
  kind: Secret
  metadata: {name: keys, namespace: default}
  type: kubernetes.io/dockerconfigjson
  stringData: {.dockerconfigjson: '{"auths": {}}'}
ssh-secret:
  apiVersion: v1
  kind: Secret
  metadata: {name: keys, namespace: default}
  type: kubernetes.io/ssh-auth
  stringData: {ssh-privatekey: text}
autoscaler:
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: web, namespace: default}
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    minReplicas: 2
    maxReplicas: 5
    metrics:
      - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}
      - type: ContainerResource
        containerResource: {name: memory, container: main, target: {type: AverageValue, averageValue: 1Gi}}
      - {type: Pods, pods: {metric: {name: requests}, target: {type: AverageValue, averageValue: "10"}}}
      - {type: External, external: {metric: {name: queue}, target: {type: Value, value: "10"}}}
      - type: Object
        object:
          describedObject: {apiVersion: v1, kind: Service, name: web}
          metric: {name: hits}
          target: {type: Value, value: "10"}
    behavior:
      scaleDown: {stabilizationWindowSeconds: 60, selectPolicy: Max, policies: [{type: Pods, value: 1, periodSeconds: 60}]}
plain-autoscaler:
  apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: web, namespace: default}
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 1, maxReplicas: 5}
old-autoscaler:
  apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  metadata: {name: web, namespace: default}
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
    minReplicas: 1
    maxReplicas: 5
    targetCPUUtilizationPercentage: 80
disruption-budget:
  apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web, namespace: default}
  spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}, unhealthyPodEvictionPolicy: AlwaysAllow}
quota:
  apiVersion: v1
  kind: ResourceQuota
  metadata: {name: team, namespace: default}
  spec:
    hard: {pods: "10", requests.cpu: "4"}
    scopes: [NotTerminating]
    scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}
limit-range:
  apiVersion: v1
  kind: LimitRange
  metadata: {name: team, namespace: default}
  spec:
    limits:
      - type: Container
        min: {cpu: 10m}
        defaultRequest: {cpu: 100m}
        default: {cpu: 500m}
        max: {cpu: "2"}
        maxLimitRequestRatio: {cpu: "10"}
      - {type: PersistentVolumeClaim, max: {storage: 10Gi}}
priority-class:
  apiVersion: scheduling.k8s.io/v1
  kind: PriorityClass
  metadata: {name: high}
  value: 1000
  preemptionPolicy: Never
runtime-class:
  apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  metadata: {name: sandbox}
  handler: runsc
  scheduling: {nodeSelector: {sandbox: "true"}}
webhook:
  apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {name: guard}
  webhooks:
    - name: guard.example.com
      clientConfig: {service: {name: guard, namespace: default, path: /mutate, port: 443}}
      sideEffects: None
      failurePolicy: Ignore
      matchPolicy: Exact
      reinvocationPolicy: Never
      timeoutSeconds: 5
      admissionReviewVersions: [v1]
      namespaceSelector: {matchLabels: {guard: "on"}}
      objectSelector: {matchLabels: {guard: "on"}}
      matchConditions: [{name: always, expression: "true"}]
      rules: [{operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: "*"}]
    - name: other.example.com
      clientConfig: {url: "https://guard.example.com/mutate"}
      sideEffects: None
      admissionReviewVersions: [v1]
definition:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: widgets.example.com}
  spec:
    group: example.com
    scope: Namespaced
    names: {plural: widgets, singular: widget, kind: Widget, listKind: WidgetList, shortNames: [wd]}
    conversion:
      strategy: Webhook
      webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: widgets, namespace: default}}}
    versions:
      - name: v1
        served: true
        storage: true
        additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
        subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
        schema:
          openAPIV3Schema:
            type: object
            properties:
              spec:
                type: object
                properties:
                  size: {type: integer}
                  tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                  extra: {x-kubernetes-preserve-unknown-fields: true}
                  notes: {type: object, additionalProperties: {type: string}}
      - {name: v2, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
api-service:
  apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata: {name: v1.metrics.example.com}
  spec:
    group: metrics.example.com
    version: v1
    groupPriorityMinimum: 100
    versionPriority: 100
    service: {name: metrics, namespace: default, port: 443}
namespace:
  apiVersion: v1
  kind: Namespace
  metadata:
    name: shop
    labels: {pod-security.kubernetes.io/enforce: baseline, pod-security.kubernetes.io/enforce-version: latest}
