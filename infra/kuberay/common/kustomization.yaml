# What the service and the jobs share. Put your image, your buckets and their region here.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [cluster.yaml, network.yaml]

images:
  - name: drpixel
    newName: registry.example.com/drpixel
    newTag: 0.2.0

configMapGenerator:
  - name: drpixel
    options: {disableNameSuffixHash: true}
    literals:
      - DRPIXEL_CORPUS=s3://drpixel/corpus
      - PDFS=s3://drpixel/pdfs
      - QUESTIONS=s3://drpixel/questions
      - RUNS=s3://drpixel/runs
      - AWS_REGION=us-east-1

replacements:
  - source: {kind: RayCluster, fieldPath: spec}
    targets:
      - select: {kind: RayService}
        fieldPaths: [spec.rayClusterConfig]
      - select: {kind: RayJob}
        fieldPaths: [spec.rayClusterSpec]
