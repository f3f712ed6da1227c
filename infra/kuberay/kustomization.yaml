# What stays running: `kubectl apply -k infra/kuberay`. The jobs in ingest/ and distil/ are applied on their own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [service.yaml, arxiv.yaml]
components: [common]
