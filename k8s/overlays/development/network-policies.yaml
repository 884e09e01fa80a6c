apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-the-stores
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: samesong}}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {}}]
      ports: [{port: 5432}, {port: 9092}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: stores
spec:
  podSelector:
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [kafka, postgres]}]
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {app.kubernetes.io/name: samesong}}}]
      ports: [{port: 5432}, {port: 9092}]
