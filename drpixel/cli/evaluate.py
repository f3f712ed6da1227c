"""Commands that evaluate."""

from pathlib import Path
from typing import Annotated

import typer

from drpixel.cli.common import ConfigOption, CorpusOption, JsonOption, SetOption, print_json

app = typer.Typer()


@app.command("eval")
def evaluate(
    questions: Annotated[str, typer.Argument(metavar="QUESTIONS")],
    folder: Annotated[Path, typer.Option("--out", metavar="DIR")],
    retrieval_only: Annotated[bool, typer.Option("--retrieval-only")],
    corpus: CorpusOption = None,
    config: ConfigOption = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how well search finds the gold pages."""
    import json
    import time

    from drpixel import api
    from drpixel.evaluation.benchmarks import read_questions
    from drpixel.evaluation.ranking import DEPTH, ranking_measures
    from drpixel.retrieval.search import Searcher

    searcher = Searcher(*api.open_corpus(corpus, config, overrides))
    searcher.search("warm up", 1)
    rows = {}
    for question in read_questions(questions):
        start = time.perf_counter()
        ranked = [(hit.doc, hit.page) for hit in searcher.search(question.question, DEPTH)]
        rows[question.id] = ranking_measures(ranked, question.evidence) | {"seconds": time.perf_counter() - start}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "questions.json").write_text(json.dumps(rows))
    names = dict.fromkeys(name for row in rows.values() for name in row)
    columns = {name: [row[name] for row in rows.values() if name in row] for name in names}
    print_json({"metrics": {name: sum(values) / len(values) for name, values in columns.items()}})
