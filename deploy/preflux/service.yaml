apiVersion: v1
kind: Service
metadata:
  name: preflux
spec:
  selector:
    app.kubernetes.io/name: preflux
  ports:
    - name: http
      port: 8000
      targetPort: http
