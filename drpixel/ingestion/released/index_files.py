"""Reads the release's index files: which page each row is, and where its vector and image lie."""

import gzip
import json
import math
import posixpath
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drpixel.corpus.tables import MAX_PAGES
from drpixel.errors import DrpixelError, first_line
from drpixel.storage import filesystem, storage_errors

ROW = np.dtype([("row", "i8"), ("doc", "i4"), ("page", "i4"), ("shard", "i4"), ("offset", "i8"), ("size", "i8")])
Rows = NDArray[Any]
"""An array of `ROW`. `doc` and `shard` index the release's lists; `page` counts from 1, and is 0 if unknown."""


@dataclass(frozen=True)
class Matrix:
    """The vectors' file, to be read by ranges."""

    uri: str
    start: int
    rows: int
    dimension: int
    dtype: str

    def position(self, row: int) -> int:
        return self.start + int(row) * self.dimension * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class Entry:
    """One document of the release."""

    doc: str
    source: str  # no path, so that no listing of files can take it for one that is gone
    rows: Rows  # those that can be shown, in page order
    left_out: str  # which rows cannot, and why


@dataclass(frozen=True)
class Release:
    matrix: Matrix
    shards: list[str]
    entries: list[Entry]


def read_release(folder: str) -> Release:
    matrix = _read_matrix(f"{folder}/index/page/embeddings.npy")
    sources, docs = _read_row_documents(f"{folder}/index/page/rows.json")
    if len(docs) != matrix.rows:
        raise _disagreement(f"embeddings.npy has {matrix.rows} rows and rows.json has {len(docs)}")
    rows, shards = _read_page_index(f"{folder}/corpus/pages/index.jsonl.gz", list(sources), docs)
    rows = rows[np.lexsort((rows["size"] <= 0, rows["page"], rows["doc"]))]
    groups = np.split(rows, np.flatnonzero(np.diff(rows["doc"])) + 1)
    entries = [Entry(doc, sources[doc], *_usable(group)) for doc, group in zip(sources, groups, strict=True)]
    return Release(matrix, [f"{folder}/corpus/pages/{name}" for name in shards], entries)


@contextmanager
def _opened(uri: str) -> Iterator[Any]:
    with storage_errors(f"read {uri}"):
        try:
            with filesystem(uri).open(uri, "rb") as file:
                yield file
        except FileNotFoundError:
            raise DrpixelError(f"{uri} does not exist; name the folder that holds index/ and corpus/.") from None
        except (ValueError, TypeError, LookupError, OverflowError, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DrpixelError(f"{uri} is damaged or incomplete ({first_line(error)}); download it again.") from error


def _disagreement(what: str) -> DrpixelError:
    return DrpixelError(f"The release's files disagree: {what}; download them again, from one revision.")


def _read_matrix(uri: str) -> Matrix:
    with _opened(uri) as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, by_columns, dtype = read_header(file)
        if len(shape) != 2 or not math.prod(shape) or by_columns or dtype.kind != "f":
            raise ValueError("it does not hold one floating-point vector a row")
        matrix = Matrix(uri, file.tell(), shape[0], shape[1], dtype.str)
        if (size := file.seek(0, 2)) < matrix.position(matrix.rows):
            raise ValueError(f"it has {size} of {matrix.position(matrix.rows)} bytes")
    return matrix


def _read_row_documents(uri: str) -> tuple[dict[str, str], list[int]]:
    """Reads rows.json: each document's source by its id, and for each row the position of its document."""
    sources: dict[str, str] = {}
    positions: dict[str, int] = defaultdict(lambda: len(positions))
    docs = []
    with _opened(uri) as file:
        for doc, collection, _ in json.load(file):
            sources.setdefault(str(doc), f"released:{collection}/{doc}")
            docs.append(positions[str(doc)])
    return sources, docs


def _read_page_index(uri: str, names: list[str], docs: list[int]) -> tuple[Rows, list[str]]:
    rows, listed = np.zeros(len(docs), ROW), bytearray(len(docs))
    shards: dict[str, int] = defaultdict(lambda: len(shards))
    with _opened(uri) as file, gzip.open(file, "rt", encoding="utf-8") as lines:
        for place in map(json.loads, filter(str.strip, lines)):
            row, doc = place["row"], str(place["doc_id"])
            if not 0 <= row < len(docs) or listed[row]:
                raise _disagreement(f"index.jsonl.gz has row {row} twice, or beyond the {len(docs)} of rows.json")
            if doc != names[docs[row]]:
                raise _disagreement(f"row {row} is {doc!r} in index.jsonl.gz and {names[docs[row]]!r} in rows.json")
            index, size = place.get("page_idx"), place["size"]
            page = index + 1 if index is not None and 0 <= index < MAX_PAGES else 0
            image = (shards[posixpath.basename(place["shard"])], place["offset"], size) if size else (0, 0, 0)
            rows[row], listed[row] = (row, docs[row], page, *image), True
    if 0 in listed:
        raise _disagreement(f"index.jsonl.gz lacks row {listed.index(0)} of rows.json")
    return rows, list(shards)


def _usable(rows: Rows) -> tuple[Rows, str]:
    """Drops rows without an image or a page number, and repeated pages. Returns the rest, and what was dropped."""
    causes: Counter[str] = Counter()
    keep, previous = [], 0
    for page, size in zip(rows["page"].tolist(), rows["size"].tolist(), strict=True):
        cause = "no image" if size <= 0 else "no page number" if not page else "a repeated page" * (page == previous)
        causes[cause] += 1
        keep.append(not cause)
        previous = page
    summary = ", ".join(f"{count} with {cause}" for cause, count in causes.items() if cause)
    return (rows[keep], f"rows were left out ({summary}; it has {len(rows)})") if summary else (rows, "")
