# The paper's own setting: pages are found by their image alone.
profile: paper
render:
  stop_at_references: true
embedder:
  model: Qwen/Qwen3-VL-Embedding-8B
search:
  keywords: 0
