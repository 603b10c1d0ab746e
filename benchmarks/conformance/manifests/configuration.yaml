apiVersion: v1
kind: ConfigMap
metadata:
  name: checkout-settings
  namespace: storefront
  labels:
    app.kubernetes.io/part-of: shop
immutable: false
data:
  CURRENCY: EUR
  MAX_BASKET_ITEMS: "200"
  gift-cards.enabled: "true"
  settings.toml: |
    [server]
    listen = ":8080"
    timeout = "30s"
binaryData:
  favicon.ico: AAABAAEAEBA=
---
apiVersion: v1
kind: Secret
metadata:
  name: payment-gateway
  namespace: storefront
type: Opaque
data:
  token: ZXhhbXBsZS10b2tlbg==
stringData:
  merchant-id: "48151623"
  endpoint: https://payments.example.com/v2
---
apiVersion: v1
kind: Secret
metadata:
  name: shop-tls
  namespace: storefront
type: kubernetes.io/tls
data:
  tls.crt: ZXhhbXBsZSBjZXJ0aWZpY2F0ZQ==
  tls.key: ZXhhbXBsZSBrZXk=
---
apiVersion: v1
kind: Secret
metadata:
  name: registry-login
  namespace: storefront
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths": {"registry.example.com": {"username": "example"}}}'
---
apiVersion: v1
kind: Namespace
metadata:
  name: fulfilment
  labels:
    pod-security.kubernetes.io/enforce: baseline
    team: logistics
  annotations:
    owner: logistics@example.com
