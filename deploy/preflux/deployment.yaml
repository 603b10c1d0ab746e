apiVersion: apps/v1
kind: Deployment
metadata:
  name: preflux
spec:
  replicas: 1 # the queue is a SQLite file; more replicas need REDIS_URL, and a volume each
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: preflux
  template:
    metadata:
      labels:
        app.kubernetes.io/name: preflux
    spec:
      automountServiceAccountToken: false # preflux never talks to the cluster
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30 # jobs in hand get 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: preflux
          image: preflux
          env:
            - {name: PREFLUX_WORKERS, value: "2"} # the resources below go with it
          envFrom:
            - secretRef:
                name: preflux # made outside Git; without it, the server offers its set-up page
                optional: true
          ports:
            - name: http
              containerPort: 8000
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          # GitHub never resends a webhook, so deliveries are taken also while a worker is being replaced.
          readinessProbe:
            tcpSocket: {port: http}
          # /healthz fails after a job has hung for 90 s. Its worker is replaced 90 s later, before this probe gives up.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 9
          # Each worker runs one analysis, and while all are busy three more may run. For another worker, add 200Mi to
          # the request and 1Gi to the limit. An analysis uses every core that it finds, so there is no limit on CPU.
          resources:
            requests: {cpu: 100m, memory: 640Mi}
            limits: {memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /var/lib/preflux}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: preflux
        - name: tmp
          emptyDir: {}
