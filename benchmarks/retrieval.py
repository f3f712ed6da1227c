"""The cpu profile's recall beside plain page BM25, and what is left of the gain on papers that chose no weight.

python benchmarks/retrieval.py CORPUS QUESTIONS.jsonl...
"""

import itertools
import json
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from drpixel.api import open_corpus
from drpixel.retrieval.rerankers import lexical
from drpixel.retrieval.search import Searcher

SETTINGS = {
    "plain page BM25": ["search.reread=false", "search.text=0"],
    "with rereading": ["search.text=0"],
    "and the text encoder": [],
}
GRID = list(itertools.product([(0.6, 0.2, 0.2), (0.3, 0.3, 0.4), (0.2, 0.5, 0.3), (0.2, 0.2, 0.6)], (0, 0.5, 1)))


def ranks(corpus: str, questions: list[dict], overrides: list[str]) -> tuple[NDArray[np.float64], float]:
    """The rank of each question's first gold page, and the 95th percentile of milliseconds a query."""
    searcher, found, seconds = Searcher(*open_corpus(corpus, overrides=overrides)), [], []
    searcher.search("warm up", 20)
    for question in questions:
        start = time.perf_counter()
        hits = searcher.search(question["question"], 20)
        seconds.append(time.perf_counter() - start)
        gold = (
            rank for rank, hit in enumerate(hits, 1) if hit.doc == question["doc"] and hit.page in question["pages"]
        )
        found.append(next(gold, np.inf))
    return np.array(found, float), 1000 * float(np.quantile(seconds, 0.95))


def recalls(found: NDArray[np.float64]) -> str:
    return "  ".join(f"R@{k} {100 * np.mean(found <= k):5.1f}" for k in (1, 5, 20)) + f"  MRR {np.mean(1 / found):.3f}"


def cross_validated(corpus: str, questions: list[dict]) -> NDArray[np.float64]:
    """Each paper's questions are ranked with the weights that did best on all the other papers."""
    table = []
    for weights, text in GRID:
        with mock.patch.object(lexical, "WEIGHTS", weights):
            table.append(ranks(corpus, questions, [f"search.text={text}"])[0])
    found, papers = np.array(table), np.array([question["doc"] for question in questions])
    best = [(1 / found[:, papers != paper]).mean(1).argmax() for paper in papers]
    return found[best, np.arange(len(questions))]


def main() -> None:
    corpus, *files = sys.argv[1:]
    for file in files:
        questions = [json.loads(line) for line in Path(file).read_text().splitlines()]
        print(f"{file}: {len(questions)} questions")
        for name, overrides in SETTINGS.items():
            found, ms = ranks(corpus, questions, overrides)
            print(f"  {name:26}{recalls(found)}  p95 {ms:.0f} ms")
        print(f"  {'cross-validated by paper':26}{recalls(cross_validated(corpus, questions))}")


if __name__ == "__main__":
    main()
