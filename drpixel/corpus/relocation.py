"""Finds the sources that were moved or copied together with their corpus."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping

import pyarrow as pa

from drpixel.documents.files import is_gone, stamp
from drpixel.storage import is_remote

_SAMPLE = 16  # files of a folder that are looked for at its new place


def with_present_sources(rows: pa.Table, recorded: str, location: str) -> pa.Table:
    """The catalog's rows, with the new source of each file that came along from the corpus's `recorded` location."""
    old = recorded or _former_location(_stamps(rows[:: 1 + len(rows) // _SAMPLE]), location)
    if old == location or not (moves := _relocated(_stamps(rows), old, location)):
        return rows
    sources = [moves.get(source, source) for source in rows["source"].to_pylist()]
    return rows.set_column(rows.column_names.index("source"), "source", [sources])


def _stamps(rows: pa.Table) -> dict[str, str]:
    return dict(zip(rows["source"].to_pylist(), rows["stamp"].to_pylist(), strict=True))


def _relocated(stamps: Mapping[str, str], old: str, new: str) -> dict[str, str]:
    """The new source of each file that came along when the corpus went from `old` to `new`, by its old source.

    A folder came along if one of its files lies at the same place relative to the corpus, with the same size.
    """
    roots = list(zip(_folders_up(old), _folders_up(new), strict=False))
    folders: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for source in stamps:
        before, now = next((pair for pair in roots if source.startswith(pair[0])), ("", ""))
        if before != now:
            inner = source.removeprefix(before)
            folders[before, inner[: inner.find("/") + 1]][source] = now + inner
    moves: dict[str, str] = {}
    for files in folders.values():
        sample = list(files)[:: 1 + len(files) // _SAMPLE]
        if any(_has_size_of(files[source], stamps[source]) for source in sample):
            moves |= {source: place for source, place in files.items() if place not in stamps}
    return moves


def _former_location(stamps: Mapping[str, str], new: str) -> str:
    """Works out where a local corpus was that has no record of it. If nothing shows a move, that is `new`.

    A move shows by a file that is beside this corpus, while its source is gone or is beside another corpus.
    """
    if is_remote(new):
        return new
    for source in stamps:
        for now in _folders_up(new) if os.path.isabs(source) else ():
            for before in list(_folders_up(source))[1:]:
                old = before + new.removeprefix(now)
                is_beside = before != now and _has_size_of(now + source.removeprefix(before), stamps[source])
                if is_beside and (is_gone(source) or os.path.isdir(f"{old}/documents.lance")):
                    return old
    return new


def _folders_up(uri: str) -> Iterator[str]:
    """The place itself and each folder above it, up to the root or the bucket, with a slash at the end."""
    steps = uri.split("/")
    return ("/".join(steps[:count]) + "/" for count in range(len(steps), 2 if is_remote(uri) else 0, -1))


def _has_size_of(source: str, other_stamp: str) -> bool:
    try:
        return stamp(source).partition("-")[0] == other_stamp.partition("-")[0]
    except Exception:  # each object store's client has types of its own
        return False
