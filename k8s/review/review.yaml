apiVersion: apps/v1
kind: Deployment
metadata:
  name: review
spec:
  selector:
    matchLabels: &labels {app.kubernetes.io/component: review, samesong/client: "true"}
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: samesong
          image: samesong
          args: [samesong-service, review]
          env:
            - {name: SAMESONG_HOST, value: 0.0.0.0}
            - {name: SAMESONG_REVIEW_HOSTS, value: localhost} # the names that browsers use
            - {name: SAMESONG_VERIFICATION, value: "verification:7400"}
            - {name: SAMESONG_TLS_CERTIFICATE, value: /etc/samesong/tls/tls.crt}
            - {name: SAMESONG_TLS_KEY, value: /etc/samesong/tls/tls.key}
            - {name: SAMESONG_TLS_CA, value: /etc/samesong/tls/ca.crt}
          readinessProbe:
            tcpSocket: {port: 7480}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/samesong/tls, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: tls
          secret: {secretName: samesong-tls, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata:
  name: review
spec:
  selector: {app.kubernetes.io/component: review}
  ports:
    - {name: https, port: 7480, appProtocol: https}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: reviewers
spec:
  podSelector: {matchLabels: {app.kubernetes.io/component: review}}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {samesong/client: "true"}}}]
      ports: [{port: 7480}]
