"""The table of documents. Its commits alone decide what the corpus holds.

A writer claims a serial here, adds that document's rows to the other tables, and then publishes it here.
Readers skip the rows of any serial that is not published. A serial that is neither claimed nor published is
dead for good, so its rows can be deleted whatever else is running.
"""

import time
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

import lance
import pyarrow as pa
import pyarrow.compute as pc

from drpixel.corpus.records import Document, VectorSpace
from drpixel.corpus.relocation import with_present_sources
from drpixel.runtime.lance_table import header, versioned

_TYPES: dict[object, pa.DataType] = {
    str: pa.string(),
    int: pa.int64(),
    bool: pa.bool_(),
    tuple[str, ...]: pa.list_(pa.string()),
}
FIELDS = [pa.field(column.name, _TYPES[column.type]) for column in fields(Document)]
_IS_REMOVED = (pc.field("serial") == 0) & (pc.field("reason") == "")
_OPTIONAL = ("location", "unpurged_since")  # stored beside the rest of the state, where any release can ignore them


@dataclass
class State:
    """A corpus's settings and bookkeeping, stored in the metadata of its catalog."""

    profile: str
    render: dict[str, Any]
    space: VectorSpace | None = None
    next_space: VectorSpace | None = None  # being filled by `reindex`
    claims: dict[int, tuple[str, float]] = field(default_factory=dict)  # serial: content, time
    dead: dict[int, float] = field(default_factory=dict)  # serials whose rows are still to be deleted
    retired: dict[str, float] = field(default_factory=dict)  # vector tables, and since when they are unused
    untidy: bool = False  # whether upkeep is due
    arxiv: dict[str, Any] = field(default_factory=dict)  # the harvest's watermarks and retries
    location: str = ""  # where the corpus was at its last change
    unpurged_since: float = 0  # since when its files or indexes have held deleted rows

    @classmethod
    def of(cls, dataset: lance.LanceDataset) -> State:
        stored = (whole := header(dataset))["state"]
        state = cls(**stored, **{name: whole[name] for name in _OPTIONAL if name in whole})
        state.space, state.next_space = (
            stored[name] and VectorSpace(**stored[name]) for name in ("space", "next_space")
        )
        state.claims = {int(serial): (claim[0], claim[1]) for serial, claim in stored["claims"].items()}
        state.dead = {int(serial): since for serial, since in stored["dead"].items()}
        return state

    def schema(self) -> pa.Schema:
        state = asdict(self)
        optional = {name: state.pop(name) for name in _OPTIONAL}
        return versioned(FIELDS, state=state, **optional)

    def remembered(self) -> dict[str, Any]:
        """The settings that the corpus was built with, as a layer for `load_settings`."""
        return {"profile": self.profile, "render": self.render, "embedder": self.space and self.space.embedder}


class Catalog:
    """One version of the catalog. `state`, `documents` and `removed` are saved only inside `Corpus.update`."""

    def __init__(self, dataset: lance.LanceDataset, location: str) -> None:
        self.dataset, self.location = dataset, location
        self.state = State.of(dataset)

    def is_current(self) -> bool:
        return self.dataset.latest_version == self.dataset.version

    @cached_property
    def _rows(self) -> pa.Table:
        rows = self.dataset.to_table().combine_chunks()
        return with_present_sources(rows, self.state.location, self.location)

    @cached_property
    def removed_table(self) -> pa.Table:
        return self._rows.filter(_IS_REMOVED)

    @cached_property
    def table(self) -> pa.Table:
        """The documents that are stored or have failed."""
        return self._rows.filter(~_IS_REMOVED).combine_chunks() if self.removed_table.num_rows else self._rows

    @cached_property
    def _stored(self) -> dict[str, Document]:
        return _by_source(self.table)

    @cached_property
    def removed(self) -> dict[str, Document]:
        """The records of removed documents, by source. One is dropped when a document takes its source."""
        return _by_source(self.removed_table)

    @cached_property
    def documents(self) -> dict[str, Document]:
        """The documents by source, in a copy that may be edited."""
        return dict(self._stored)

    def changes(self) -> pa.Table | None:
        """The table to commit as the next version, or None if nothing has changed."""
        table, before = self._rows, State.of(self.dataset)
        is_edited = "documents" in vars(self) and self.documents != self._stored
        if is_edited or ("removed" in vars(self) and self.removed != _by_source(self.removed_table)):
            rows = sorted((self.removed | self.documents).values(), key=lambda document: document.doc)
            columns = [[getattr(row, column.name) for row in rows] for column in FIELDS]
            table = pa.table(columns, schema=pa.schema(FIELDS))
        elif self.state == before:
            return None
        old_serials = {*self.table["serial"].to_pylist(), *before.claims}
        live_serials = {0, *table["serial"].to_pylist(), *self.state.claims}
        self.state.dead |= dict.fromkeys(old_serials - live_serials, time.time())
        self.state.untidy |= bool(self.state.dead)
        self.state.location = self.location
        return table.replace_schema_metadata(self.state.schema().metadata)


def _by_source(table: pa.Table) -> dict[str, Document]:
    return {document.source: document for document in as_documents(table)}


def as_documents(table: pa.Table) -> list[Document]:
    columns = [
        map(tuple, column.to_pylist()) if pa.types.is_list(column.type) else column.to_pylist()
        for column in table.columns
    ]
    return [Document(*row) for row in zip(*columns, strict=True)]
