apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: canonry
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: canonry
