apiVersion: apps/v1
kind: Deployment
metadata:
  name: canonry
  labels:
    app.kubernetes.io/name: canonry
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels:
      app.kubernetes.io/name: canonry
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: canonry
    spec:
      automountServiceAccountToken: false
      # The preStop wait, then server.drain_timeout.
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: canonry
      containers:
        - name: canonry
          image: canonry
          ports:
            - { name: http, containerPort: 8080 }
            - { name: https, containerPort: 8443 }
            - { name: admin, containerPort: 9090 }
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # SIGTERM closes the listeners, so the pod must leave the Service first.
            preStop:
              sleep:
                seconds: 10
          resources:
            requests: { cpu: 250m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          # No subPath: with one, a renewed certificate would never reach the pod.
          volumeMounts:
            - { name: policy, mountPath: /etc/canonry, readOnly: true }
            - { name: tls, mountPath: /run/canonry/tls, readOnly: true }
            - { name: admin, mountPath: /run/canonry/admin, readOnly: true }
      volumes:
        - name: policy
          configMap:
            name: canonry
        - name: tls
          secret:
            secretName: canonry-tls
            defaultMode: 0440
        - name: admin
          secret:
            secretName: canonry-admin
            defaultMode: 0440
