# The settings of the distillation job, as for --config.
profile: gpu
teacher:
  model: NAME
  base_url: http://teacher:8000/v1
  api_key_env: TEACHER_API_KEY  # add it to the secret, if the endpoint wants one
limits:
  gpus: 4  # to ask for, whatever the cluster has at the start
