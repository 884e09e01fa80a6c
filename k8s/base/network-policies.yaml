apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all-but-dns
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: clients
spec:
  podSelector: {matchLabels: {samesong/client: "true"}}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/component: verification}}}]
      ports: [{port: 7400}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: front-door
spec:
  podSelector: {matchLabels: {app.kubernetes.io/component: verification}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: {matchLabels: {samesong/client: "true"}}
        - namespaceSelector: {matchLabels: {samesong/client: "true"}}
      ports: [{port: 7400}]
  egress:
    - to: [{podSelector: {matchLabels: {samesong/role: service}}}]
      ports: [{port: 7400}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: behind-the-front-door
spec:
  podSelector:
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [ingestion, candidate]}]
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {app.kubernetes.io/component: verification}}}]
      ports: [{port: 7400}]
---
# Without the database the front door is not ready, but ingestion still takes changes.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: producers
spec:
  podSelector: {matchLabels: {app.kubernetes.io/component: ingestion}}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {samesong/client: "true"}}}]
      ports: [{port: 7400}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metrics
spec:
  podSelector: {matchLabels: {samesong/role: service}}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {samesong/monitoring: "true"}}}]
      ports: [{port: 7500}]
