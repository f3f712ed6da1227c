"""How often the default model answers, how often that is right, and how long it takes.

    python benchmarks/small_reader.py                      # the example collection
    python benchmarks/small_reader.py --papers FOLDER      # the IRPAPERS PDFs, named by their ids
    python benchmarks/small_reader.py --mixed FOLDER       # documents/, questions.jsonl and unanswerable.jsonl

The questions on real papers, in short_answers.jsonl, are model-written and model-labelled. The guided policy's rules
were chosen on the `tuning` split, and the `held-out` split is about other documents. Mixed documents are split
alternately, in the order of their ids, and each question is searched within its own. An answer is right if it holds
the gold answer as whole words or numbers and is at most eight words longer.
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
from drpixel.retrieval.hits import Filter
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
    parser.add_argument("--mixed", type=Path)
    parser.add_argument("--split", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--work", type=Path, help="keep the corpus and the results here, and resume from them")
    parser.add_argument("--limit", type=int, help="answer at most this many more questions")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        if arguments.mixed:
            folder, questions = arguments.mixed / "documents", mixed_questions(arguments.mixed)
        else:
            folder = arguments.papers or work / "papers"
            questions = rows(QUESTIONS if arguments.papers else write_examples(folder))
        questions = [row for row in questions if row.get("split", arguments.split) == arguments.split]
        drpixel.ingest(folder, corpus=work / "corpus", config="cpu")
        results = work / f"{arguments.split}.jsonl"
        results.touch()
        answer(questions[len(rows(results)) :][: arguments.limit], work / "corpus", results)
        report(rows(results))


def rows(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def mixed_questions(folder: Path) -> list[dict]:
    questions = rows(folder / "questions.jsonl") + rows(folder / "unanswerable.jsonl")
    tuning = sorted({row["doc"] for row in questions})[::2]
    return [
        {"answer": "", "pages": [], "modality": "answerable" if "answer" in row else "unanswerable", "within": True}
        | {"split": "tuning" if row["doc"] in tuning else "held-out"}
        | row
        for row in questions
    ]


def answer(questions: list[dict], corpus: Path, results: Path) -> None:
    started = time.monotonic()
    store, settings = open_corpus(corpus)
    searcher = Searcher(store, settings)
    model = open_chat(settings.reader)
    print(f"The model loaded in {time.monotonic() - started:.1f} s.")
    for question in questions:
        tools = page_tools(searcher, settings.agent, Filter(docs=(question["doc"],) * ("within" in question)))
        episode = Agent(model, searcher, tools, settings.agent).run(question["question"])
        if episode.failed:
            raise SystemExit(episode.error)
        gold = {(question["doc"], page) for page in question["pages"]}
        row = {
            "id": question["id"],
            "modality": question["modality"],
            "right": bool(question["answer"]) and is_right(episode.claim, question["answer"]),
            "answered": bool(episode.claim),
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
            f"{sum(row['answered'] for row in chosen)} answered, {sum(row['right'] for row in chosen)} right, "
            f"{sum(row['right'] and row['cited'] for row in chosen)} right and citing it; "
            f"median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s"
        )


if __name__ == "__main__":
    main()
