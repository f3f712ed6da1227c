# One 24 GB card: pages are found by their image, fused with BM25.
profile: gpu
embedder:
  model: Qwen/Qwen3-VL-Embedding-2B
reader:
  model: Qwen/Qwen3.5-4B
  context_tokens: 65536
agent:
  max_pixels: 1048576
service:
  retriever_gpus: 0.25
  reader_gpus: 0.75
