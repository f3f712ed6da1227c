"""Reads questions."""

from pathlib import Path

from drpixel.evaluation.benchmarks.own import own
from drpixel.evaluation.benchmarks.rows import read_rows
from drpixel.evaluation.question import Question


def read_questions(source: str) -> list[Question]:
    return [own(row) for row in read_rows(Path(source))]
