apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
  namespace: storefront
  labels:
    app.kubernetes.io/name: checkout
    app.kubernetes.io/version: "2.14"
  annotations:
    reloader.example.com/auto: "true"
spec:
  replicas: 3
  revisionHistoryLimit: 5
  minReadySeconds: 10
  progressDeadlineSeconds: 600
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: checkout
  template:
    metadata:
      labels:
        app.kubernetes.io/name: checkout
        tier: backend
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      serviceAccountName: checkout
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: migrate
          image: registry.example.com/shop/checkout:2.14.0
          command: ["/app/migrate", "--wait", "30"]
          envFrom:
            - secretRef:
                name: checkout-database
      containers:
        - name: server
          image: registry.example.com/shop/checkout:2.14.0
          imagePullPolicy: IfNotPresent
          ports:
            - name: http
              containerPort: 8080
              protocol: TCP
            - name: metrics
              containerPort: 9090
          env:
            - name: LOG_LEVEL
              value: info
            - name: WORKERS
              value: "4"
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: PAYMENT_TOKEN
              valueFrom:
                secretKeyRef:
                  name: payment-gateway
                  key: token
          resources:
            requests:
              cpu: 250m
              memory: 256Mi
            limits:
              cpu: "1"
              memory: 512Mi
          readinessProbe:
            httpGet:
              path: /ready
              port: http
            periodSeconds: 5
            failureThreshold: 3
          livenessProbe:
            httpGet:
              path: /health
              port: 8080
              scheme: HTTP
            initialDelaySeconds: 15
            successThreshold: 1
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          volumeMounts:
            - name: settings
              mountPath: /etc/checkout
              readOnly: true
            - name: scratch
              mountPath: /tmp
      volumes:
        - name: settings
          configMap:
            name: checkout-settings
            defaultMode: 420
            items:
              - key: settings.toml
                path: settings.toml
        - name: scratch
          emptyDir:
            sizeLimit: 1Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: thumbnailer
  namespace: storefront
spec:
  replicas: 2
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app: thumbnailer
    matchExpressions:
    - key: track
      operator: In
      values:
      - stable
  template:
    metadata:
      labels:
        app: thumbnailer
        track: stable
    spec:
      restartPolicy: Always
      imagePullSecrets:
      - name: registry-login
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: kubernetes.io/arch
                operator: In
                values:
                - amd64
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: thumbnailer
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app: thumbnailer
      containers:
      - name: worker
        image: registry.example.com/shop/thumbnailer:0.9.3
        args:
        - --queue=images
        - --quality
        - "85"
        env:
        - name: MEMORY_LIMIT
          valueFrom:
            resourceFieldRef:
              resource: limits.memory
              divisor: 1Mi
        - name: QUEUE_URL
          valueFrom:
            configMapKeyRef:
              name: queues
              key: images.url
        resources:
          requests:
            cpu: 500m
            ephemeral-storage: 2Gi
          limits:
            memory: 2Gi
            nvidia.com/gpu: 1
        lifecycle:
          preStop:
            exec:
              command:
              - /bin/drain
        volumeMounts:
        - name: media
          mountPath: /media
          subPath: thumbnails
      - name: proxy
        image: registry.example.com/mesh/proxy:1.31.2
        ports:
        - name: grpc
          containerPort: 15001
        startupProbe:
          grpc:
            port: 15001
          failureThreshold: 30
      volumes:
      - name: media
        persistentVolumeClaim:
          claimName: media
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: session-store
  namespace: storefront
spec:
  serviceName: session-store
  replicas: 3
  podManagementPolicy: Parallel
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      partition: 0
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Delete
  selector:
    matchLabels:
      app: session-store
  template:
    metadata:
      labels:
        app: session-store
    spec:
      securityContext:
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        sysctls:
          - name: net.core.somaxconn
            value: "1024"
      containers:
        - name: store
          image: registry.example.com/cache/store:8.0.2
          ports:
            - name: client
              containerPort: 6379
          livenessProbe:
            tcpSocket:
              port: client
            timeoutSeconds: 2
          readinessProbe:
            exec:
              command: [store-cli, ping]
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 1Gi}
          volumeMounts:
            - name: data
              mountPath: /data
            - name: certificates
              mountPath: /etc/tls
      volumes:
        - name: certificates
          secret:
            secretName: session-store-tls
            defaultMode: 0400
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes:
          - ReadWriteOnce
        storageClassName: fast-ssd
        resources:
          requests:
            storage: 8Gi
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-agent
  namespace: monitoring
  labels:
    app: node-agent
spec:
  selector:
    matchLabels:
      app: node-agent
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app: node-agent
    spec:
      hostNetwork: true
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
          effect: NoSchedule
        - key: node.kubernetes.io/not-ready
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 300
        - key: dedicated
          operator: Equal
          value: ingress
      containers:
        - name: agent
          image: registry.example.com/observability/agent:1.8.2
          ports:
            - name: metrics
              containerPort: 9100
              hostPort: 9100
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: spec.nodeName
          securityContext:
            privileged: true
          volumeMounts:
            - name: root
              mountPath: /host
              mountPropagation: HostToContainer
            - name: identity
              mountPath: /var/run/identity
      volumes:
        - name: root
          hostPath:
            path: /var/lib
            type: Directory
        - name: identity
          projected:
            sources:
              - serviceAccountToken:
                  path: token
                  expirationSeconds: 3600
              - downwardAPI:
                  items:
                    - path: labels
                      fieldRef:
                        fieldPath: metadata.labels
---
apiVersion: batch/v1
kind: Job
metadata:
  name: reindex-products
  namespace: storefront
spec:
  completions: 4
  parallelism: 2
  completionMode: Indexed
  backoffLimit: 3
  activeDeadlineSeconds: 1800
  ttlSecondsAfterFinished: 86400
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes:
          containerName: reindex
          operator: In
          values: [2, 42]
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: reindex
          image: registry.example.com/shop/search:5.1.0
          command:
            - /bin/sh
            - -c
            - |
              set -eu
              search reindex --shard "$JOB_COMPLETION_INDEX"
          envFrom:
            - prefix: SEARCH_
              configMapRef:
                name: search-settings
                optional: true
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly-backup
  namespace: storefront
spec:
  schedule: "*/30 2 * * 1-5"
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  successfulJobsHistoryLimit: 3
  suspend: false
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels:
            job: nightly-backup
        spec:
          restartPolicy: OnFailure
          containers:
            - name: backup
              image: registry.example.com/tools/backup:3.4.1
              env:
                - name: KEEP_DAYS
                  value: "14"
              resources:
                requests:
                  memory: 128Mi
                limits:
                  memory: 256Mi
              volumeMounts:
                - name: archive
                  mountPath: /archive
          volumes:
            - name: archive
              nfs:
                server: nas.example.com
                path: /exports/backups
---
apiVersion: v1
kind: Pod
metadata:
  name: toolbox
  namespace: monitoring
  labels:
    purpose: debugging
spec:
  hostname: toolbox
  automountServiceAccountToken: false
  dnsPolicy: None
  dnsConfig:
    nameservers:
      - 10.96.0.10
    searches:
      - monitoring.svc.cluster.local
    options:
      - name: ndots
        value: "2"
  hostAliases:
    - ip: 192.0.2.15
      hostnames:
        - legacy.example.com
  containers:
    - name: shell
      image: registry.example.com/tools/toolbox:12
      stdin: true
      workingDir: /home/toolbox
      terminationMessagePolicy: FallbackToLogsOnError
