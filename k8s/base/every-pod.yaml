apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-pod
spec:
  template:
    metadata:
      labels: {app.kubernetes.io/name: samesong}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: samesong
          image: samesong
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          envFrom:
            - configMapRef: {name: settings}
          env:
            - name: SAMESONG_TOKEN
              valueFrom: {secretKeyRef: {name: samesong, key: token}}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: samesong, key: postgres-password}}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
