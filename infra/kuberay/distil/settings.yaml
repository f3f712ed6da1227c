# The settings of the distillation job, as for --config.
profile: gpu
teacher:
  model: NAME
  base_url: http://teacher:8000/v1
train:
  workers: 1  # the GPUs to ask for: the cluster starts with none
