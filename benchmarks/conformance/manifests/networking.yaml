apiVersion: v1
kind: Service
metadata:
  name: checkout
  namespace: storefront
  labels:
    app.kubernetes.io/name: checkout
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: checkout
  sessionAffinity: ClientIP
  sessionAffinityConfig:
    clientIP:
      timeoutSeconds: 10800
  ports:
    - name: http
      port: 80
      targetPort: http
      appProtocol: http
    - name: metrics
      port: 9090
      targetPort: 9090
      protocol: TCP
---
apiVersion: v1
kind: Service
metadata:
  name: edge
  namespace: storefront
  annotations:
    lb.example.com/idle-timeout: "120"
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  ipFamilyPolicy: SingleStack
  loadBalancerSourceRanges:
  - 198.51.100.0/24
  selector:
    app: edge
  ports:
  - name: https
    port: 443
    targetPort: 8443
    nodePort: 30443
  - name: quic
    port: 443
    targetPort: 8443
    protocol: UDP
---
apiVersion: v1
kind: Service
metadata:
  name: session-store
  namespace: storefront
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: session-store
  ports:
    - port: 6379
---
apiVersion: v1
kind: Service
metadata:
  name: payments
  namespace: storefront
spec:
  type: ExternalName
  externalName: payments.example.com
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  namespace: storefront
  annotations:
    cert-manager.io/cluster-issuer: public
    ingress.example.com/proxy-body-size: 16m
spec:
  ingressClassName: public
  defaultBackend:
    service:
      name: not-found
      port:
        number: 8080
  tls:
    - hosts:
        - shop.example.com
        - "*.shop.example.com"
      secretName: shop-tls
  rules:
    - host: shop.example.com
      http:
        paths:
          - path: /checkout
            pathType: Prefix
            backend:
              service:
                name: checkout
                port:
                  name: http
          - path: /robots.txt
            pathType: Exact
            backend:
              service:
                name: static-files
                port:
                  number: 80
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: public
  annotations:
    ingressclass.kubernetes.io/is-default-class: "true"
spec:
  controller: example.com/ingress-controller
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: checkout
  namespace: storefront
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: checkout
  policyTypes:
    - Ingress
    - Egress
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
        - podSelector:
            matchExpressions:
              - key: app
                operator: In
                values: [edge, gateway]
      ports:
        - protocol: TCP
          port: http
  egress:
    - to:
        - ipBlock:
            cidr: 10.0.0.0/8
            except:
              - 10.20.0.0/16
      ports:
        - protocol: TCP
          port: 5432
          endPort: 5439
        - protocol: UDP
          port: 53
