"""Reads the published benchmark formats that have one record for each question."""

import json
from collections.abc import Callable

from drpixel.evaluation.airqa_checks import validate
from drpixel.evaluation.benchmarks import fields
from drpixel.evaluation.benchmarks.drpixel_format import own
from drpixel.evaluation.benchmarks.rows import Row, read_rows
from drpixel.evaluation.question import Evidence, Question


def drpixelbench(row: Row) -> Question:
    return Question(
        row.required("qid"),
        row.required("question"),
        row.text("gold_answer"),
        fields.evidence(row.required("doc"), fields.pages(row, "page", first=0)),
        fields.modality([row.text("modality")]),
    )


def irpapers(row: Row) -> Question:
    text = row.required("question")
    return Question(
        f"{row.text('dataset_id')}-{fields.content_id(text)}".lstrip("-"),  # a page can have two questions
        text,
        row.text("answer"),
        fields.evidence(row.required("pdf_id"), fields.pages(row, "page_number")),
    )


def m3sciqa(row: Row) -> Question:
    text = row.required("question")
    return Question(
        fields.content_id(text, row.text("figure")),
        text,
        row.text("answer"),
        fields.evidence(row.text("reference_arxiv_id")),
        fields.modality([row.text("modal")]),
        fields.picture(row, "figure"),
        grading="halves",
    )


def airqa(row: Row) -> Question:
    """Reads an AirQA row, and adds its anchor papers' titles to the question, which only says "this paper"."""
    anchors, references = ([item.text(name) for item in row.each(name)] for name in ("anchor_pdf", "reference_pdf"))
    check = json.loads(json.dumps(row.nested("evaluator"), default=float))
    try:
        validate(check)
    except ValueError as error:
        raise row.fault(f"has an evaluator that {error}") from None
    named = "".join(f"\nAnchor paper: {_title(row, doc)}" for doc in anchors)
    return Question(
        row.required("uuid"),
        row.required("question") + named,
        evidence=tuple(Evidence(doc) for doc in dict.fromkeys(anchors + references)),
        modality=fields.modality(tag.text("tags") for tag in row.each("tags")),
        instruction=row.text("answer_format"),
        check=check,
    )


_LAYOUTS = {
    ("qid", "gold_answer"): drpixelbench,
    ("pdf_id", "page_number"): irpapers,
    ("figure", "anchor_arxiv_id"): m3sciqa,
    ("uuid", "evaluator"): airqa,
}


def layout_of(names: set[str]) -> Callable[[Row], Question]:
    """Detects the benchmark from a file's fields. Benchmarks differ in whether pages count from 0."""
    return next((read for marks, read in _LAYOUTS.items() if names.issuperset(marks)), own)


def _title(row: Row, doc: str) -> str:
    file = row.file.parent / "metadata" / f"{doc}.json"
    titles = [record.text("title") for record in read_rows(file)] if file.is_file() else []
    return f"{titles[0]} (document {doc})" if any(titles) else f"document {doc}"
