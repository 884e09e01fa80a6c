apiVersion: apps/v1
kind: Deployment
metadata:
  name: tls
spec:
  template:
    spec:
      containers:
        - name: samesong
          env:
            - {name: SAMESONG_TLS_CERTIFICATE, value: /etc/samesong/tls/tls.crt}
            - {name: SAMESONG_TLS_KEY, value: /etc/samesong/tls/tls.key}
            - {name: SAMESONG_TLS_CA, value: /etc/samesong/tls/ca.crt}
          volumeMounts:
            - {name: tls, mountPath: /etc/samesong/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: samesong-tls, defaultMode: 0440}
