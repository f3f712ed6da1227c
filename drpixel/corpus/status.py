"""Counts and lists what a corpus holds, what failed and what was removed."""

from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from drpixel.corpus.catalog import Catalog
from drpixel.errors import UsageError

Listed = Literal["contents", "failed", "removed"]


def status_of(catalog: Catalog, limit: int | None, offset: int, only: Listed | None) -> dict[str, Any]:
    """Each listing holds at most `limit` rows, from `offset` on. With `only`, the other listings are empty."""
    if offset < 0 or (limit or 0) < 0:
        raise UsageError("The limit and the offset must not be negative.")
    table, state = catalog.table, catalog.state
    stored = table.select(["doc", "source", "pages", "title", "serial"]).filter(pc.field("serial") != 0)
    failed = table.filter(pc.field("reason") != "")

    def listing(name: Listed, rows: pa.Table, *columns: str) -> dict[str, Any]:
        return {name: rows.select(columns).slice(offset, limit).to_pylist() if only in (name, None) else []}

    return {
        "corpus": catalog.location,
        "documents": stored.num_rows,
        "pages": pc.sum(stored.group_by("serial").aggregate([("pages", "max")])["pages_max"], min_count=0).as_py(),
        "failed_count": failed.num_rows,
        "removed_count": catalog.removed_table.num_rows,
        "profile": state.profile,
        "embedder": state.space and state.space.embedder["model"],
        "channels": ["keywords", *(state.space.channels if state.space else ())],
        "reindexing": state.next_space and state.next_space.embedder["model"],
        **listing("contents", stored, "doc", "source", "pages", "title"),
        **listing("failed", failed, "source", "reason"),
        **listing("removed", catalog.removed_table, "doc", "source"),
    }
