"""A corpus: where its tables are, and how it is created and changed."""

import logging
import os
import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import lance

from drpixel.corpus.catalog import Catalog, State
from drpixel.corpus.records import Channel, VectorSpace
from drpixel.corpus.tables import IMAGES, PAGES, vector_schema
from drpixel.errors import DrpixelError
from drpixel.runtime.lance_table import Table
from drpixel.storage import absolute, filesystem, storage_errors

log = logging.getLogger(__name__)


class Corpus:
    """A handle on a corpus's tables. It holds only addresses, so it can be sent to workers."""

    def __init__(self, location: str | os.PathLike[str] | None = None) -> None:
        self.uri = absolute(location or os.environ.get("DRPIXEL_CORPUS") or "corpus")
        self.documents = Table(f"{self.uri}/documents.lance")
        self.pages = Table(f"{self.uri}/pages.lance")
        self.images = Table(f"{self.uri}/images.lance")

    def vectors(self, space: VectorSpace, channel: Channel) -> Table:
        return Table(f"{self.uri}/vectors/{space.name}-{channel}.lance")

    def vector_tables(self, *spaces: VectorSpace | None) -> list[Table]:
        return [self.vectors(space, channel) for space in spaces if space for channel in space.channels]

    def derived_tables(self) -> list[Table]:
        """The tables built on demand: layout, chunks and figures. Their rows go when their document does."""
        store, folder = filesystem(self.uri), f"{self.uri}/derived"
        paths = store.ls(folder, detail=False) if store.exists(folder) else []
        tables = (Table(f"{folder}/{path.rpartition('/')[2]}") for path in paths if path.endswith(".lance"))
        return [table for table in tables if table.exists()]

    def exists(self) -> bool:
        with self.reading():
            return self.documents.exists()

    def catalog(self, session: lance.Session | None = None) -> Catalog:
        with self.reading():
            try:
                return Catalog(self.documents.open(session))
            except FileNotFoundError:
                raise DrpixelError(f"There is no corpus at {self.uri}; build one with `drpixel ingest`.") from None

    def create(self, state: State, create_indexes: Callable[[Table], None]) -> None:
        """Creates the tables, the catalog last, so a corpus exists whole or not at all. In a race the first wins."""
        with self.writing():
            for table, schema in ((self.pages, PAGES), (self.images, IMAGES)):
                table.create(schema)
                create_indexes(table)
            if state.space:
                self.create_space(state.space, create_indexes)
            self.documents.create(state.schema())
        log.info("New corpus at %s, with the %s profile.", self.uri, state.profile)

    def create_space(self, space: VectorSpace, create_indexes: Callable[[Table], None]) -> None:
        for table in self.vector_tables(space):
            table.create(vector_schema(space.dimension))
            create_indexes(table)

    def update[Result](self, change: Callable[[Catalog], Result]) -> Result:
        """Applies `change` to the latest catalog atomically, calling it anew if another writer came first."""
        for attempt in range(100):
            catalog = self.catalog()
            with self.writing():
                result = change(catalog)
                rows = catalog.changes()
                if rows is None or self.documents.replace(rows, catalog.dataset.version):
                    return result
            time.sleep(random.uniform(0, 0.05 * (attempt + 1)))
        raise DrpixelError(f"Too many writers are changing {self.uri} at once; run this again.")

    def status(self) -> dict[str, Any]:
        catalog = self.catalog()
        with self.reading():
            documents = catalog.documents.values()
        return {
            "corpus": self.uri,
            "documents": sum(1 for document in documents if document.serial),
            "pages": sum({document.serial: document.pages for document in documents}.values()),
            "failed": [{"source": row.source, "reason": row.reason} for row in documents if row.reason],
            "profile": catalog.state.profile,
            "embedder": catalog.state.space and catalog.state.space.embedder["model"],
            "channels": ["keywords", *(catalog.state.space.channels if catalog.state.space else ())],
            "reindexing": catalog.state.next_space and catalog.state.next_space.embedder["model"],
            "contents": [
                {"doc": row.doc, "source": row.source, "pages": row.pages, "title": row.title}
                for row in documents
                if row.serial
            ],
        }

    def reading(self) -> AbstractContextManager[None]:
        return storage_errors(f"read the corpus at {self.uri}")

    def writing(self) -> AbstractContextManager[None]:
        return storage_errors(f"write to the corpus at {self.uri}")
