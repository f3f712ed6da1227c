# One 24 GB card: pages are found by their image, fused with BM25.
profile: gpu
embedder:
  model: Qwen/Qwen3-VL-Embedding-2B
reader:
  model: Qwen/Qwen3.5-4B
  context_tokens: 65536
  temperature: 0.6  # decoded greedily, a reasoning model loops
  top_p: 0.95
  top_k: 20
  presence_penalty: 1.0
  max_tokens: 8000
agent:
  max_pixels: 1048576
service:
  retriever_gpus: 0.25
  reader_gpus: 0.75
