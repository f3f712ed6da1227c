# The settings of the distillation job, as for --config.
profile: gpu
