apiVersion: batch/v1
kind: CronJob
metadata:
  name: dedup
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: samesong
              env:
                - {name: SAMESONG_TLS_CA, value: /etc/samesong/tls/ca.crt}
              volumeMounts:
                - {name: tls, mountPath: /etc/samesong/tls, readOnly: true}
          volumes:
            - name: tls
              secret:
                secretName: samesong-tls
                items: [{key: ca.crt, path: ca.crt}]
