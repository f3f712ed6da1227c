# Ablation: the documents searched, always with the gold ones among them. `null` is the whole corpus.
axes:
  eval.setting: [page, text, text+figure]
  eval.corpus_size: [null, 50000, 10000, 1000]
