# Ablation: the pixels of a page as the reader gets it. The first is a whole page at 150 dpi.
axes:
  agent.max_pixels: [2200000, 1048576, 602112, 262144]
