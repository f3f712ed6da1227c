"""Parses the fields that several benchmark formats share: pages, modalities, pictures and ids."""

import hashlib
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from drpixel.corpus.tables import MAX_PAGES
from drpixel.evaluation.benchmarks.rows import Row
from drpixel.evaluation.question import Evidence

_RANGE = re.compile(r"(\d{1,9})(?:\.0+)?(?:-(\d{1,9}))?")
_MODALITIES = {
    "figure": ("figure", "image", "chart", "infographic"),
    "table": ("table",),
    "equation": ("equation", "formula"),
    "text": ("text",),
}


def pages(row: Row, name: str, *, first: int = 1) -> list[int]:
    """Parses `3`, `[3, 4]`, `3; 4` or `3-5` into page numbers from 1. The file counts its pages from `first`."""
    text = re.sub(r"\s*[-–]\s*", "-", row.text(name))
    found: list[int] = []
    for part in re.sub(r"[][(){},;|]|\b(?:pp?\.|pages?|and)", " ", text, flags=re.IGNORECASE).split():
        if not (match := _RANGE.fullmatch(part)):
            raise row.fault(f"has {name} {row.text(name)!r}, which is not like 3, or 3;4, or 3-5")
        start, end = (int(number) + 1 - first for number in (match[1], match[2] or match[1]))
        if not 1 <= start <= end <= MAX_PAGES:
            raise row.fault(f"has {name} {row.text(name)!r}, but pages count up from {first} to at most {MAX_PAGES}")
        found += range(start, end + 1)
    return list(dict.fromkeys(found))


def evidence(doc: str, numbers: Sequence[int] = (), grade: float = 1) -> tuple[Evidence, ...]:
    """Evidence for each page, or for the whole document if there are no pages. Grade 0 (irrelevant) gives none."""
    if not doc or not grade:
        return ()
    return tuple(Evidence(doc, page, grade) for page in numbers) or (Evidence(doc, None, grade),)


def grade(row: Row, name: str) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(row.text(name) or 1)) < math.inf:
            return value
    raise row.fault(f"has the {name} {row.text(name)!r}, which is not a number from 0 up")


def modality(labels: Iterable[str]) -> str:
    """The most visual modality among the labels, since that is what a text pipeline loses."""
    given = {label.lower() for label in labels}
    return next((name for name, words in _MODALITIES.items() if given.intersection(words)), "")


def picture(row: Row, name: str) -> str:
    """The absolute path of a row's picture, or "". A relative path starts from the question file's folder."""
    path = row.text(name).replace("\\", "/")
    return path and str((row.file.parent / Path(path).expanduser()).absolute())


def content_id(*parts: str) -> str:
    """An id hashed from a record's text. Unlike a row's number, it survives sorting and editing the file."""
    return "q" + hashlib.sha256("\0".join(parts).encode()).hexdigest()[:10]
