apiVersion: apps/v1
kind: Deployment
metadata:
  name: verification
spec:
  # New pods are ready only once there are shards of their release and layout. All wait for that, warmed up.
  strategy:
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
  selector:
    matchLabels: &labels {app.kubernetes.io/component: verification}
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: samesong
          args: [samesong-service, verification]
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: verification
spec:
  selector: {app.kubernetes.io/component: verification}
  ports:
    - {name: grpc, port: 7400, appProtocol: grpc}
