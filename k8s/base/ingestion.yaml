apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingestion
spec:
  selector:
    matchLabels: &labels {app.kubernetes.io/component: ingestion}
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: samesong
          args: [samesong-service, ingestion]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: ingestion
spec:
  clusterIP: None  # callers spread their calls over the pods
  selector: {app.kubernetes.io/component: ingestion}
  ports:
    - {name: grpc, port: 7400, appProtocol: grpc}
