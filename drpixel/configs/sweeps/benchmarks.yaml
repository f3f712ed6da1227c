# The main comparison on all five benchmarks, each with its own corpus under ./corpora.
# M3SciQA and AirQA are read from clones under ./data; they name no gold pages, so they have no oracle.
axes:
  benchmark:
    DRPixelBench: {questions: HughieHu/drpixel-bench, corpus: corpora/drpixelbench}
    IRPAPERS: {questions: weaviate/irpapers, corpus: corpora/irpapers}
    M3SciQA: {questions: data/m3sciqa, corpus: corpora/m3sciqa}
    AirQA: {questions: data/airqa, corpus: corpora/airqa}
    ViDoRe computer science: {questions: vidore/vidore_v3_computer_science, corpus: corpora/vidore-computer-science}
    ViDoRe finance: {questions: vidore/vidore_v3_finance_en, corpus: corpora/vidore-finance}
    ViDoRe HR: {questions: vidore/vidore_v3_hr, corpus: corpora/vidore-hr}
    ViDoRe industrial: {questions: vidore/vidore_v3_industrial, corpus: corpora/vidore-industrial}
    ViDoRe pharmaceuticals: {questions: vidore/vidore_v3_pharmaceuticals, corpus: corpora/vidore-pharmaceuticals}
  eval.setting: [page, text, text+figure, oracle, closed-book]
