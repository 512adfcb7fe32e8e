apiVersion: apps/v1
kind: Deployment
metadata:
  name: riskforest
spec:
  selector:
    matchLabels: { app: riskforest }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app: riskforest }
    spec:
      automountServiceAccountToken: false
      # The service's own variables would also start with RISKFOREST_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: riskforest
          image: riskforest
          args: [serve, /models/model.rf]
          env:
            - { name: RISKFOREST_API_KEYS, value: /keys/api-keys }
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: riskforest, key: postgres-password }
            - { name: RISKFOREST_AUDIT, value: "postgres://riskforest:$(POSTGRES_PASSWORD)@riskforest-postgres/riskforest" }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          lifecycle:
            # The pod leaves the service before it stops listening.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            # The server's bound of 1.5 GiB, and room to replace a model file of 30 MB. docs/operating.md has the sum.
            limits: { cpu: "2", memory: 2Gi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
            - { name: keys, mountPath: /keys, readOnly: true }
      volumes:
        - name: models
          persistentVolumeClaim: { claimName: riskforest-models, readOnly: true }
        - name: keys
          secret:
            secretName: riskforest
            items: [{ key: api-keys, path: api-keys }]
---
apiVersion: v1
kind: Service
metadata:
  name: riskforest
spec:
  selector: { app: riskforest }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: riskforest
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: riskforest }
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: riskforest
spec:
  minAvailable: 1
  selector:
    matchLabels: { app: riskforest }
