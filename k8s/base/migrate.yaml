apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  # It fails at once while PostgreSQL or Kafka is away.
  backoffLimit: 10
  # A Job cannot be changed, so it must be gone before the next version is applied.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: {app.kubernetes.io/component: migrate}
    spec:
      restartPolicy: OnFailure
      containers:
        - name: samesong
          args: [samesong-service, migrate]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
