apiVersion: v1
kind: Service
metadata:
  name: canonry
  labels:
    app.kubernetes.io/name: canonry
spec:
  type: LoadBalancer
  # Keeps the visitor's address.
  externalTrafficPolicy: Local
  selector:
    app.kubernetes.io/name: canonry
  ports:
    - { name: http, port: 80, targetPort: http }
    - { name: https, port: 443, targetPort: https }
