# One instance, without backups. For real use, point RISKFOREST_AUDIT at a database that is looked after.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: riskforest-postgres
spec:
  serviceName: riskforest-postgres
  selector:
    matchLabels: { app: riskforest-postgres }
  template:
    metadata:
      labels: { app: riskforest-postgres }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch }
      containers:
        - name: postgres
          image: docker.io/library/postgres:17
          env:
            - { name: POSTGRES_USER, value: riskforest }
            - { name: PGDATA, value: /var/lib/postgresql/data/audit }
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: { name: riskforest, key: postgres-password }
          readinessProbe:
            exec: { command: [pg_isready, --host=127.0.0.1, --username=riskforest] }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          volumeMounts:
            - { name: data, mountPath: /var/lib/postgresql/data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: riskforest-postgres
spec:
  clusterIP: None
  selector: { app: riskforest-postgres }
  ports:
    - { name: postgres, port: 5432 }
