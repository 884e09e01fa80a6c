# Only a client: the verification pods share the work.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: dedup
spec:
  schedule: "0 2 * * 0"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 3
      template:
        metadata:
          labels: {app.kubernetes.io/component: dedup, samesong/client: "true"}
        spec:
          restartPolicy: OnFailure
          automountServiceAccountToken: false
          enableServiceLinks: false
          containers:
            - name: samesong
              image: samesong
              imagePullPolicy: IfNotPresent
              args: [samesong, dedup, --quiet, --server, "verification:7400"]
              env:
                - name: SAMESONG_TOKEN
                  valueFrom: {secretKeyRef: {name: samesong, key: token}}
              resources:
                requests: {cpu: 100m, memory: 256Mi}
                limits: {memory: 1Gi}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: tmp, emptyDir: {}}
