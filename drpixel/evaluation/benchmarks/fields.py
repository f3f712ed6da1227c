"""The values that several layouts share: pages, modalities, pictures and ids."""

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
    """Counted from 1, out of `3`, `[3, 4]`, `3; 4` or `3-5` in a layout that counts from `first`."""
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
    """Without pages, the document as a whole. A grade of 0 marks what was judged irrelevant."""
    if not doc or not grade:
        return ()
    return tuple(Evidence(doc, page, grade) for page in numbers) or (Evidence(doc, None, grade),)


def grade(row: Row, name: str) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(row.text(name) or 1)) < math.inf:
            return value
    raise row.fault(f"has the {name} {row.text(name)!r}, which is not a number from 0 up")


def modality(labels: Iterable[str]) -> str:
    """Of several kinds of evidence the most visual, since that is what a text pipeline loses."""
    given = {label.lower() for label in labels}
    return next((name for name, words in _MODALITIES.items() if given.intersection(words)), "")


def picture(row: Row, name: str) -> str:
    """A relative path starts from the question file."""
    path = row.text(name).replace("\\", "/")
    return path and str((row.file.parent / Path(path).expanduser()).absolute())


def content_id(*parts: str) -> str:
    """For a record without an id. Unlike a row's number, it survives sorting and editing the file."""
    return "q" + hashlib.sha256("\0".join(parts).encode()).hexdigest()[:10]
