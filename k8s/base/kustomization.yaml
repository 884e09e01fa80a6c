# The services and their jobs. An overlay says where Kafka, PostgreSQL and the audio are.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: samesong

resources:
  - namespace.yaml
  - ingestion.yaml
  - feature.yaml
  - candidate.yaml
  - verification.yaml
  - migrate.yaml
  - dedup.yaml
  - network-policies.yaml

configMapGenerator:
  - name: settings
    literals:
      - SAMESONG_HOST=0.0.0.0
      - SAMESONG_PORT=7400
      - SAMESONG_METRICS_PORT=7500
      - SAMESONG_INGESTION=ingestion:7400
      # One entry a shard. The number of pods in candidate.yaml must match.
      - SAMESONG_SHARDS=2
      - SAMESONG_CANDIDATES=candidate-0.candidate:7400,candidate-1.candidate:7400

patches:
  - path: every-pod.yaml
    target: {kind: Deployment|StatefulSet|Job}
  - path: every-service.yaml
    target: {kind: Deployment|StatefulSet}

# A CronJob keeps its pod where a shared patch does not reach.
replacements:
  - source: {kind: Job, fieldPath: spec.template.spec.securityContext}
    targets:
      - select: {kind: CronJob}
        fieldPaths: [spec.jobTemplate.spec.template.spec.securityContext]
        options: {create: true}
  - source: {kind: Job, fieldPath: spec.template.spec.containers.0.securityContext}
    targets:
      - select: {kind: CronJob}
        fieldPaths: [spec.jobTemplate.spec.template.spec.containers.0.securityContext]
        options: {create: true}
