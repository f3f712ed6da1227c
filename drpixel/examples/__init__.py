"""A small collection of invented papers, with questions whose answers are known."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from drpixel.examples.typeset import typeset


def write_examples(folder: Path) -> Path:
    """Writes the PDFs, the same bytes every time, and returns the question file beside them."""
    papers = yaml.safe_load(Path(__file__).with_name("papers.yaml").read_bytes())
    folder.mkdir(parents=True, exist_ok=True)
    for paper in papers:
        _write(folder / f"{paper['doc']}.pdf", typeset(paper))
    questions = (question for paper in papers for question in _questions(paper))
    lines = [json.dumps({"id": f"q{number:02}"} | question) for number, question in enumerate(questions, 1)]
    _write(folder / "questions.jsonl", "\n".join([*lines, ""]).encode())
    return folder / "questions.jsonl"


def _write(path: Path, content: bytes) -> None:
    """Writes a file only if its content differs. An unchanged file keeps its date, so ingest skips it."""
    if not path.is_file() or path.read_bytes() != content:
        path.write_bytes(content)


def _questions(paper: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for page, blocks in enumerate(paper["pages"], 1):
        for block in blocks:
            modality = "figure" if "chart" in block else "table" if "table" in block else "text"
            for question, answer in block.get("questions", {}).items():
                yield {
                    "question": question,
                    "answer": answer,
                    "doc": paper["doc"],
                    "pages": [page],
                    "modality": modality,
                }
