# Pod N serves shard N modulo SAMESONG_SHARDS. All copies are in one set, so that an update stops one at a time.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: candidate
spec:
  replicas: 2
  serviceName: candidate
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels {app.kubernetes.io/component: candidate}
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: samesong
          args: [sh, -c, "SAMESONG_SHARD=$((POD_INDEX % SAMESONG_SHARDS)) exec samesong-service candidate"]
          env:
            - name: POD_INDEX
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}
            - {name: SAMESONG_SNAPSHOTS, value: /data/snapshots}
          # The next copy must not stop for a minute: gRPC can take 30 s to look up a new pod's address, and
          # new verification pods must take over. Before Kubernetes 1.35, `minReadySeconds` does not do this.
          readinessProbe: {successThreshold: 12}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: snapshots, mountPath: /data/snapshots}
  volumeClaimTemplates:
    - metadata: {name: snapshots}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: candidate
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # callers check each copy themselves
  selector: {app.kubernetes.io/component: candidate}
  ports:
    - {name: grpc, port: 7400, appProtocol: grpc}
