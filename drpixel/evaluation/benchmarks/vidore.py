"""Reads ViDoRe V3, whose queries, pages and relevance judgements are three tables."""

from collections import defaultdict
from collections.abc import Sequence

from drpixel.errors import DrpixelError
from drpixel.evaluation.benchmarks import fields
from drpixel.evaluation.benchmarks.find_files import Files
from drpixel.evaluation.benchmarks.images_to_pdfs import place_of
from drpixel.evaluation.benchmarks.rows import Row, read_rows
from drpixel.evaluation.question import Evidence, Question


def vidore(files: Files, queries: Sequence[Row], language: str) -> list[Question]:
    if not (files.qrels() and files.pages()):
        raise DrpixelError(f"{files.name} has ViDoRe's queries; name the folder that also holds its qrels and corpus.")
    pages = {
        row.required("corpus_id"): place_of(row)
        for name in files.pages()
        for row in read_rows(files.root / name, without=("image", "markdown"))
    }
    evidence: dict[str, list[Evidence]] = defaultdict(list)
    for row in (row for name in files.qrels() for row in read_rows(files.root / name)):
        if row.text("corpus_id") not in pages:
            raise row.fault(f"names the page {row.text('corpus_id')}, which the corpus table lacks")
        doc, page = pages[row.text("corpus_id")]
        evidence[row.required("query_id")] += fields.evidence(doc, [page], fields.grade(row, "score"))
    chosen = [row for row in queries if language.lower() in ("all", row.text("language").lower() or language.lower())]
    if not chosen:
        known = ", ".join(sorted({row.text("language") for row in queries}))
        raise DrpixelError(f"{files.name} has no queries in {language}; set eval.language to all or one of {known}.")
    return [
        Question(
            row.required("query_id"),
            row.required("query"),
            row.text("answer"),
            tuple(evidence[row.text("query_id")]),
            fields.modality(kind.text("content_type") for kind in row.each("content_type")),
            grading="strict",
        )
        for row in chosen
    ]
