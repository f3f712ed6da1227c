"""Gives documents readable ids, and finds the one that a misspelt id meant."""

import difflib
import hashlib
import string
from bisect import bisect
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from drpixel.corpus.records import Document
from drpixel.documents.files import File

_NEIGHBOURS = 250  # ids on each side, in sorted order, that a misspelt one is compared with


def free_name(file: File, taken: Container[str]) -> str:
    is_url = file.source.startswith(("http://", "https://"))  # an object store's keys are not percent-encoded
    path = PurePosixPath(unquote(urlsplit(file.source).path) if is_url else file.source)
    digest = hashlib.sha256(file.source.encode()).hexdigest()
    candidates = (file.doc or path.stem, f"{path.parent.name}-{path.stem}", f"{path.stem}-{digest[:8]}")
    return next((name for name in candidates if name and name not in taken), f"{path.stem}-{digest}")


def with_names(files: Iterable[File], documents: dict[str, Document]) -> list[File]:
    """Gives each file its document id before any work starts, so that ids do not depend on the order of tasks."""
    taken = {document.doc for document in documents.values()}
    named = []
    for file in files:
        name = documents[file.source].doc if file.source in documents else free_name(file, taken)
        taken.add(name)
        named.append(replace(file, doc=name))
    return named


def nearest_id(doc: str, known: Container[str], in_order: pa.ChunkedArray) -> str | None:
    """A known id that is one typing error from `doc`, or else sorts near it. Comparing all would take seconds."""
    if not (candidates := {edit for edit in _edits(doc) if edit in known}):
        middle = bisect(in_order, doc, key=lambda name: name.as_py())
        start = max(0, min(middle - _NEIGHBOURS, len(in_order) - 2 * _NEIGHBOURS))
        candidates = {name for name in in_order.slice(start, 2 * _NEIGHBOURS).to_pylist() if name in known}
    return next(iter(difflib.get_close_matches(doc, candidates, n=1)), None)


def _edits(text: str) -> Iterator[str]:
    yield from (text.lower(), text.rpartition(".")[0])  # the latter for a file's name
    for head, tail in ((text[:cut], text[cut:]) for cut in range(len(text) + 1)):
        yield from (head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:])
        yield from (head + letter + rest for letter in string.printable for rest in (tail, tail[1:]))
