apiVersion: apps/v1
kind: Deployment
metadata:
  name: stores
spec:
  template:
    spec:
      containers:
        - name: samesong
          env:
            - name: SAMESONG_KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: samesong, key: kafka-password}}
          volumeMounts:
            - {name: authorities, mountPath: /etc/samesong/authorities, readOnly: true}
      volumes:
        - name: authorities
          secret: {secretName: samesong-authorities}
