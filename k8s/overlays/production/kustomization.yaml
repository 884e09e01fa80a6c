# For outside Kafka, PostgreSQL and S3, with TLS to each and between the services.
# Set the image here and the addresses in settings.env.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: samesong

resources:
  - ../../base
  - autoscaling.yaml
  - disruption-budgets.yaml
  - network-policies.yaml

images:
  - {name: samesong, newName: images.invalid/samesong, newTag: 0.1.0}

# The number of addresses in SAMESONG_CANDIDATES: two copies of two shards.
replicas:
  - {name: candidate, count: 4}

configMapGenerator:
  - name: settings
    behavior: merge
    envs: [settings.env]

patches:
  - path: stores.yaml
    target: {kind: Deployment|StatefulSet|Job}
  - path: tls.yaml
    target: {labelSelector: samesong/role=service}
  - path: s3.yaml
    target: {kind: Deployment, name: ingestion|feature}
  - path: dedup.yaml
  - target: {kind: Deployment, name: ingestion}
    patch: |
      - {op: add, path: /spec/replicas, value: 2}
