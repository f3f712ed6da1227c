"""Accuracy and time of the default model on short-answer questions.

    python benchmarks/small_reader.py                      # the example collection
    python benchmarks/small_reader.py --papers FOLDER      # the IRPAPERS PDFs, named by their ids

The questions on real papers, in short_answers.jsonl, are model-written and model-labelled. The guide's constants
were chosen on the `tuning` split; the `held-out` split is about other papers. An answer is right if it holds the
gold answer as whole words or numbers and is at most eight words longer.
"""

import argparse
import json
import re
import statistics
import tempfile
import time
from pathlib import Path

import drpixel
from drpixel.agent import Agent, page_tools
from drpixel.api import open_corpus
from drpixel.examples import write_examples
from drpixel.models.chat import open_chat
from drpixel.retrieval.search import Searcher

QUESTIONS = Path(__file__).with_name("short_answers.jsonl")


def words(text: str) -> list[str]:
    found = re.findall(r"\d+(?:\.\d+)*|[^\W\d]+", re.sub(r"(?<=\d),(?=\d{3})", "", text.lower()))
    numbers = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    return [str(numbers.index(word)) if word in numbers else word.removesuffix(".0") for word in found]


def is_right(answer: str, gold: str) -> bool:
    said, wanted = words(answer), words(gold)
    return f" {' '.join(wanted)} " in f" {' '.join(said)} " and len(said) <= len(wanted) + 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--papers", type=Path)
    parser.add_argument("--split", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--work", type=Path, help="keep the corpus and the results here, and resume from them")
    parser.add_argument("--limit", type=int, help="answer at most this many more questions")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        file = QUESTIONS if arguments.papers else write_examples(work / "papers")
        questions = [row for row in rows(file) if row.get("split", arguments.split) == arguments.split]
        drpixel.ingest(arguments.papers or work / "papers", corpus=work / "corpus", config="cpu")
        results = work / f"{arguments.split}.jsonl"
        results.touch()
        answer(questions[len(rows(results)) :][: arguments.limit], work / "corpus", results)
        report(rows(results))


def rows(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def answer(questions: list[dict], corpus: Path, results: Path) -> None:
    started = time.monotonic()
    store, settings = open_corpus(corpus)
    searcher = Searcher(store, settings)
    agent = Agent(open_chat(settings.reader), searcher, page_tools(searcher, settings.agent), settings.agent)
    print(f"The model loaded in {time.monotonic() - started:.1f} s.")
    for question in questions:
        episode = agent.run(question["question"])
        if episode.failed:
            raise SystemExit(episode.error)
        gold = {(question["doc"], page) for page in question["pages"]}
        row = {
            "id": question["id"],
            "modality": question["modality"],
            "right": is_right(episode.answer, question["answer"]),
            "cited": any((view.doc, view.page) in gold for view in episode.citations),
            "retrieved": any((view.doc, view.page) in gold for view in episode.views.values()),
            "seconds": round(episode.seconds, 1),
            "gold": question["answer"],
            "answer": episode.answer or episode.status,
        }
        print(*row.values(), sep="\t", flush=True)
        with results.open("a") as file:
            file.write(json.dumps(row) + "\n")


def report(results: list[dict]) -> None:
    for modality in ["all", *sorted({row["modality"] for row in results})] if results else []:
        chosen = [row for row in results if modality in ("all", row["modality"])]
        seconds = [row["seconds"] for row in chosen]
        print(
            f"{modality:7} {len(chosen)} questions: {sum(row['retrieved'] for row in chosen)} retrieved the gold page, "
            f"{sum(row['right'] for row in chosen)} right, "
            f"{sum(row['right'] and row['cited'] for row in chosen)} right and citing it; "
            f"median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s"
        )


if __name__ == "__main__":
    main()
