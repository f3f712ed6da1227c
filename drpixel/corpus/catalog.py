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

from drpixel.corpus.records import Document, VectorSpace
from drpixel.runtime.lance_table import header, versioned

_TYPES: dict[object, pa.DataType] = {
    str: pa.string(),
    int: pa.int64(),
    bool: pa.bool_(),
    tuple[str, ...]: pa.list_(pa.string()),
}
FIELDS = [pa.field(column.name, _TYPES[column.type]) for column in fields(Document)]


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

    @classmethod
    def of(cls, dataset: lance.LanceDataset) -> State:
        stored = header(dataset)["state"]
        state = cls(**stored)
        state.space, state.next_space = (
            stored[name] and VectorSpace(**stored[name]) for name in ("space", "next_space")
        )
        state.claims = {int(serial): (claim[0], claim[1]) for serial, claim in stored["claims"].items()}
        state.dead = {int(serial): since for serial, since in stored["dead"].items()}
        return state

    def schema(self) -> pa.Schema:
        return versioned(FIELDS, state=asdict(self))

    def remembered(self) -> dict[str, Any]:
        """The settings that the corpus was built with, as a layer for `load_settings`."""
        return {"profile": self.profile, "render": self.render, "embedder": self.space and self.space.embedder}


class Catalog:
    """One version of the catalog. Changes to `state` and `documents` are saved only inside `Corpus.update`."""

    def __init__(self, dataset: lance.LanceDataset) -> None:
        self.dataset = dataset
        self.state = State.of(dataset)

    @cached_property
    def table(self) -> pa.Table:
        return self.dataset.to_table().combine_chunks()

    @cached_property
    def _stored(self) -> dict[str, Document]:
        return {document.source: document for document in as_documents(self.table)}

    @cached_property
    def documents(self) -> dict[str, Document]:
        """The documents by source, in a copy that may be edited."""
        return dict(self._stored)

    def changes(self) -> pa.Table | None:
        """The table to commit as the next version, or None if nothing has changed."""
        table, before = self.table, State.of(self.dataset)
        if "documents" in vars(self) and self.documents != self._stored:
            rows = sorted(self.documents.values(), key=lambda document: document.doc)
            columns = [[getattr(row, column.name) for row in rows] for column in FIELDS]
            table = pa.table(columns, schema=pa.schema(FIELDS))
        elif self.state == before:
            return None
        old_serials = {*self.table["serial"].to_pylist(), *before.claims}
        live_serials = {0, *table["serial"].to_pylist(), *self.state.claims}
        self.state.dead |= dict.fromkeys(old_serials - live_serials, time.time())
        self.state.untidy |= bool(self.state.dead)
        return table.replace_schema_metadata(self.state.schema().metadata)


def as_documents(table: pa.Table) -> list[Document]:
    columns = [
        map(tuple, column.to_pylist()) if pa.types.is_list(column.type) else column.to_pylist()
        for column in table.columns
    ]
    return [Document(*row) for row in zip(*columns, strict=True)]
