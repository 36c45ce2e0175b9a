# A cluster of three nodes. docs/cluster.md says what to fill in first.
#
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - configmap.yaml
  - services.yaml
  - statefulset.yaml
  - disruption-budget.yaml
images:
  - name: tailrace
    newName: registry.example.com/tailrace # built from the Dockerfile
    newTag: latest
