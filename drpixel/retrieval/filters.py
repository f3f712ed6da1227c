"""Turns a filter into the documents that it allows. The user's words are matched here, never in SQL."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.tables import one_of
from drpixel.errors import UsageError
from drpixel.index.query import Scope
from drpixel.retrieval.hits import EVERYTHING, Filter


def scope_of(snapshot: Snapshot, within: Filter) -> Scope:
    if within == EVERYTHING:
        return Scope(snapshot.rows, snapshot.published, snapshot.sampled_pages)
    table = snapshot.catalog.table
    allowed = table["serial"].to_numpy() != 0
    if within.docs:
        allowed &= _at([snapshot.row_of(doc) for doc in within.docs], len(table))
    if within.categories:
        names = "|".join(map(re.escape, within.categories))
        allowed &= _any_matches(table["categories"], rf"^({names})(\.|$)")
    if within.author:
        allowed &= _any_matches(table["authors"], re.escape(within.author))
    if within.title:
        allowed &= pc.match_substring(table["title"], within.title, ignore_case=True).to_numpy()
    if within.since or within.until:
        since, until = _date(within.since), _date(within.until)
        allowed &= np.array([since <= date <= f"{until}~" and date != "" for date in table["date"].to_pylist()], bool)
    rows = {snapshot.serials[row]: row for row in np.flatnonzero(allowed)[::-1].tolist()}
    return Scope(rows, one_of("serial", rows), int(table["pages"].to_numpy()[allowed].sum()))


def _at(rows: ArrayLike, length: int) -> NDArray[np.bool_]:
    return np.isin(np.arange(length), rows)


def _any_matches(lists: pa.ChunkedArray, pattern: str) -> NDArray[np.bool_]:
    matches = pc.match_substring_regex(pc.list_flatten(lists), pattern, ignore_case=True)
    return _at(pc.list_parent_indices(lists).filter(matches).to_numpy(), len(lists))


def _date(text: str) -> str:
    if text and not re.fullmatch(r"\d{4}(-\d\d){0,2}", text):
        raise UsageError(f"{text!r} is not a date like 2024, 2024-05 or 2024-05-31.")
    return text
