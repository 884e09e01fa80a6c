# Everything in one namespace, for a cluster of one node. No TLS, and one copy of each part.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: samesong-dev

resources:
  - ../../base
  - kafka.yaml
  - postgres.yaml
  - uploads.yaml
  - network-policies.yaml

images:
  - {name: samesong, newTag: dev}

configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - SAMESONG_CATALOG=postgresql://samesong@postgres:5432/samesong
      - SAMESONG_KAFKA=kafka:9092
      - SAMESONG_AUDIO_STORE=/data/uploads
  - name: kafka
    envs: [kafka.env]

patches:
  - target: {name: ingestion|feature|verification, kind: Deployment}
    patch: |
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: uploads, persistentVolumeClaim: {claimName: uploads}}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: uploads, mountPath: /data/uploads}
  - target: {labelSelector: samesong/role=service}
    patch: |
      - op: replace
        path: /spec/template/spec/containers/0/resources/requests
        value: {cpu: 100m, memory: 256Mi}
