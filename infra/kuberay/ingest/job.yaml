# Renders on the cpu workers and embeds on the gpu workers. A retry, or a second run, does only what is missing.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: drpixel-ingest
spec:
  entrypoint: python jobs/ingest.py "$PDFS" --corpus "$DRPIXEL_CORPUS" --config gpu --set ingest.gpus=8
  submissionMode: HTTPMode  # so that the head's shell, which has the variables, reads the line above
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec: {}  # from common/cluster.yaml
