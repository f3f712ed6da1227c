# Ablation: the kind of trajectory and of weight that the reader was trained on.
# Each name is a model that the endpoint serves: vllm serve ... --enable-lora --lora-modules full=ADAPTER ...
config: paper
axes:
  model:
    base: {}
    uniform: {reader.model: uniform}
    answer weight: {reader.model: answer}
    ranked credit: {reader.model: ranked}
    full method: {reader.model: full}
    full method, text questions: {reader.model: full-text}
  eval.seed: [0, 1, 2]
