apiVersion: apps/v1
kind: Deployment
metadata:
  name: s3
spec:
  template:
    spec:
      containers:
        - name: samesong
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: samesong, key: s3-key-id}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: samesong, key: s3-secret}}
