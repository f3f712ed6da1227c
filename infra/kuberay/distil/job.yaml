# Rollouts on the cpu workers; credit and training on the gpu workers.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: drpixel-distil
spec:
  entrypoint: >-
    python jobs/distil.py "$QUESTIONS/train.jsonl" --held-out "$QUESTIONS/eval.jsonl"
    --corpus "$DRPIXEL_CORPUS" --out "$RUNS/distil" --config /etc/drpixel/settings.yaml
  submissionMode: HTTPMode  # so that the head's shell, which has the variables, reads the lines above
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec: {}  # from common/cluster.yaml
