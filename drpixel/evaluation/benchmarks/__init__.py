"""Reads questions: drpixel's own files, and the published layouts of five benchmarks."""

from collections import Counter
from dataclasses import dataclass

from drpixel.agent.question import MAX_QUESTION
from drpixel.errors import DrpixelError
from drpixel.evaluation.benchmarks.drpixel_format import own
from drpixel.evaluation.benchmarks.find_files import locate
from drpixel.evaluation.benchmarks.published_formats import layout_of
from drpixel.evaluation.benchmarks.rows import read_rows
from drpixel.evaluation.benchmarks.vidore import vidore
from drpixel.evaluation.question import Question
from drpixel.retrieval.search import MAX_QUERY_CHARACTERS


@dataclass(frozen=True)
class Benchmark:
    name: str
    questions: tuple[Question, ...]


def read_benchmark(source: str, language: str = "english") -> Benchmark:
    """Reads questions from a file, a folder or a Hugging Face name, and detects the format from the field names."""
    files = locate(source)
    rows = [row for name in files.questions() for row in read_rows(files.root / name)]
    if not rows:
        raise DrpixelError(f"{source} holds no questions.")
    names = {name for row in rows for name in row.fields}
    if names.issuperset({"query_id", "query", "language"}) or (files.qrels() and "query_id" in names):
        name, questions = files.name, vidore(files, rows, language)
    else:
        layout = layout_of(names)
        name, questions = files.name if layout is own else layout.__name__, list(map(layout, rows))
    questions = list({repr(question): question for question in questions}.values())  # a row pasted twice
    if twice := [id for id, count in Counter(question.id for question in questions).items() if count > 1]:
        raise DrpixelError(f"{source} has different questions with the id {twice[0]!r}; give each an id of its own.")
    for question in questions:
        if len(question.prompt) > (limit := min(MAX_QUESTION, MAX_QUERY_CHARACTERS)):
            raise DrpixelError(f"The question {question.id!r} in {source} is longer than {limit:,} characters.")
    return Benchmark(name, tuple(questions))
