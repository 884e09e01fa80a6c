apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ingestion
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/component: ingestion}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: feature
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/component: feature}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: candidate
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/component: candidate}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: verification
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app.kubernetes.io/component: verification}}
