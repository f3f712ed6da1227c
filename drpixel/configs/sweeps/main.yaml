# The paper's main comparison, for any model, questions and corpus.
axes:
  eval.setting: [page, text, text+figure, oracle, closed-book]
