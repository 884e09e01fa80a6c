apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: feature
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: feature}
  minReplicas: 2
  maxReplicas: 24  # no more than SAMESONG_KAFKA_PARTITIONS
  metrics:
    - type: Pods
      pods:
        metric: {name: samesong_consumer_lag}
        target: {type: AverageValue, averageValue: "100"}
  # Each change rebalances the consumer group.
  behavior:
    scaleUp: {stabilizationWindowSeconds: 60}
    scaleDown: {stabilizationWindowSeconds: 600}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: verification
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: verification}
  minReplicas: 2
  maxReplicas: 12
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
