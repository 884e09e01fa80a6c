apiVersion: apps/v1
kind: Deployment
metadata:
  name: feature
spec:
  selector:
    matchLabels: &labels {app.kubernetes.io/component: feature}
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: samesong
          args: [samesong-service, feature]
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 4Gi}
