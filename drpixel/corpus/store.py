"""A corpus: where its tables are, and how it is created and changed."""

import fcntl
import logging
import os
import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import lance

from drpixel.corpus.catalog import Catalog, State
from drpixel.corpus.records import Channel, VectorSpace
from drpixel.corpus.status import Listed, status_of
from drpixel.corpus.tables import IMAGES, PAGES, vector_schema
from drpixel.errors import DrpixelError
from drpixel.runtime.lance_table import Table
from drpixel.storage import absolute, filesystem, storage_errors

_IF_FULL = "free some space, for instance with `drpixel remove --erase`"

# Lance has no type for losing to another writer, or for a version that another process has just deleted.
_CONFLICT = re.compile(r"conflict|concurrent writers|incompatible transaction|not found.*\.manifest", re.IGNORECASE)

log = logging.getLogger(__name__)


def is_conflict(error: BaseException) -> bool:
    return bool(_CONFLICT.search(f"{type(error).__name__} {error}"))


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

    def page_tables(self, state: State) -> list[Table]:
        """Every table in use whose rows belong to documents, the largest first."""
        return [self.images, self.pages, *self.vector_tables(state.space, state.next_space), *self.derived_tables()]

    def exists(self) -> bool:
        with self.reading():
            return self.documents.exists()

    def catalog(self, session: lance.Session | None = None) -> Catalog:
        with self.reading():
            try:
                return Catalog(self.documents.open(session), self.uri)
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
            self.documents.create(replace(state, location=self.uri).schema())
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
                try:
                    result = change(catalog)
                    rows = catalog.changes()
                    if rows is None or self.documents.replace(rows, catalog.dataset.version):
                        return result
                except (OSError, ValueError, RuntimeError) as error:  # an erasure deletes a replaced version at once
                    if "not found" not in str(error).lower() or catalog.is_current():
                        raise
            time.sleep(random.uniform(0, 0.05 * (attempt + 1)))
        raise DrpixelError(f"Too many writers are changing {self.uri} at once; run this again.")

    def status(self, limit: int | None = None, offset: int = 0, only: Listed | None = None) -> dict[str, Any]:
        with self.reading():
            return status_of(self.catalog(), limit, offset, only)

    def reading(self) -> AbstractContextManager[None]:
        return storage_errors(f"read the corpus at {self.uri}")

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.lock(), storage_errors(f"write to the corpus at {self.uri}", if_full=_IF_FULL):
            yield

    @contextmanager
    def lock(self, *, exclusive: bool = False) -> Iterator[bool]:
        """Locks the corpus, and yields whether that worked. It never does in an object store.

        Writers share the lock while they have uncommitted files. An exclusive lock is not waited for.
        """
        access, kind = (os.O_RDWR, fcntl.LOCK_EX | fcntl.LOCK_NB) if exclusive else (os.O_RDONLY, fcntl.LOCK_SH)
        with ExitStack() as stack:
            try:
                stack.callback(os.close, file := os.open(f"{self.uri}/.lock", access | os.O_CREAT, 0o666))
                fcntl.flock(file, kind)
                is_held = True
            except OSError:
                is_held = False
            yield is_held
