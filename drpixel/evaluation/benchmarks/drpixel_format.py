"""Reads drpixel's own format of question file."""

import difflib
import unicodedata

from drpixel.evaluation.benchmarks import fields
from drpixel.evaluation.benchmarks.rows import Row
from drpixel.evaluation.question import Evidence, Question

_ALIASES = {"query": "question", "page": "pages", "document": "doc", "docs": "doc"}


def own(row: Row) -> Question:
    row = _with_aliases(row)
    if "question" not in row.fields:
        near = difflib.get_close_matches("question", row.fields, n=1)
        raise row.fault("has no question" + (f"; rename the field {near[0]!r}" if near else ""))
    text, label = row.required("question"), unicodedata.normalize("NFKC", row.text("modality")).lower().rstrip(".")
    evidence = [item for entry in row.each("evidence") for item in _evidence(_with_aliases(entry), required=True)]
    return Question(
        row.text("id") or fields.content_id(text, row.text("image")),
        text,
        row.text("answer"),
        tuple(evidence or _evidence(row, required=False)),
        fields.modality([label]) or label,
        fields.picture(row, "image"),
    )


def _with_aliases(row: Row) -> Row:
    aliased = {name: row.fields[alias] for alias, name in _ALIASES.items() if alias in row.fields}
    return Row(row.file, row.place, {**aliased, **row.fields})


def _evidence(row: Row, *, required: bool) -> list[Evidence]:
    listed = isinstance(row.fields.get("doc"), list)
    docs = [item.text("doc") for item in (row.each("doc") if listed else [row]) if item.text("doc")]
    pages = fields.pages(row, "pages") or fields.pages(row, "page_idx", first=0)
    if not docs and (pages or required):
        raise row.fault("has evidence or pages but no doc")
    if len(docs) > 1 and pages:
        raise row.fault("has pages for several documents; write them as evidence: [{doc, page}]")
    grade = fields.grade(row, "grade") if required else 1
    return [item for doc in docs for item in fields.evidence(doc, pages, grade)]
