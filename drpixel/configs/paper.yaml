# The paper's own setting: pages are found by their image alone.
profile: paper
render:
  stop_at_references: true
embedder:
  model: Qwen/Qwen3-VL-Embedding-8B
baselines:
  text_embedder:
    model: Qwen/Qwen3-Embedding-8B
search:
  keywords: 0
reader:
  model: Qwen/Qwen3.6-27B
  base_url: http://127.0.0.1:8000/v1
  temperature: 0.6
  top_p: 0.95
  top_k: 20
  presence_penalty: 1.0
  max_tokens: 8000
  exact_images: true
  extra_body:
    chat_template_kwargs:
      preserve_thinking: true
agent:
  function_calls: false
  navigate: false
  skip_pages_in_view: false
  require_citation: false
  count_pages_from: 0
  keep_share: 1.0
service:
  engine: vllm  # `drpixel serve` runs the reader itself; other commands find it at base_url
  retriever_gpus: 1
  reader_gpus: 2
