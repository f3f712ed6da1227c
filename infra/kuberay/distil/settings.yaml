# The settings of the distillation job, as for --config.
profile: gpu
teacher:
  model: NAME
  base_url: http://teacher:8000/v1
limits:
  gpus: 4  # to ask for, whatever the cluster has at the start
