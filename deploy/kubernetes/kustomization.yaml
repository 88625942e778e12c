# Needs Kubernetes 1.30, and the Secrets canonry-tls and canonry-admin: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - autoscaler.yaml
# The generated name holds a hash of the file, so a changed policy rolls the pods.
configMapGenerator:
  - name: canonry
    files:
      - canonry.toml
images:
  - name: canonry
    newName: registry.example.com/canonry
    newTag: 0.2.0
