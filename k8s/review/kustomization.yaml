# The review app, beside the production overlay. It is a client: each reviewer brings a token.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: samesong

resources:
  - review.yaml

images:
  - {name: samesong, newName: images.invalid/samesong, newTag: 0.1.0}
