apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-service
  labels: {samesong/role: service}
spec:
  template:
    metadata:
      labels: {samesong/role: service}
    spec:
      # Above SAMESONG_SHUTDOWN_SECONDS and the pause below.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {samesong/role: service}}
          matchLabelKeys: [app.kubernetes.io/component]
      containers:
        - name: samesong
          ports:
            - {name: grpc, containerPort: 7400}
            - {name: metrics, containerPort: 7500}
          # A service listens only once it has reached PostgreSQL and loaded its kernels.
          startupProbe:
            exec: {command: [samesong-probe, live]}
            timeoutSeconds: 5
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            exec: {command: [samesong-probe, live]}
            timeoutSeconds: 5
            periodSeconds: 20
            failureThreshold: 6
          readinessProbe:
            exec: {command: [samesong-probe, ready]}
            timeoutSeconds: 5
            periodSeconds: 5
          # Lets callers learn that the pod is leaving before it stops listening.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
