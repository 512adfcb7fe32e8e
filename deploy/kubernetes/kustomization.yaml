# docs/operating.md has the secret and the model volume that these need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [riskforest.yaml, postgres.yaml]
images:
  - name: riskforest
    newTag: 0.2.0
