# These allow a port to any address. Add `to` with your servers' networks.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-the-stores
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: samesong}}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 5432}, {port: 9093}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-s3
spec:
  podSelector:
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [ingestion, feature]}]
  policyTypes: [Egress]
  egress:
    - ports: [{port: 443}]
