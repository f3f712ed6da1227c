# One 24 GB card: pages are found by their image, fused with BM25.
profile: gpu
embedder:
  model: Qwen/Qwen3-VL-Embedding-2B
