"""Keeps a corpus fast and small. Safe beside any number of readers and writers."""

import logging
import re
import time
from collections.abc import Callable

from drpixel.corpus.catalog import Catalog
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import one_of
from drpixel.runtime import lance_table
from drpixel.runtime.lance_table import Table
from drpixel.storage import filesystem, remove_folder

_CLAIM_SECONDS = 24 * 3600
_MOST_SMALL_FRAGMENTS = 16
# Lance has no type for losing to another writer, or for a version that another upkeep has just deleted.
_CONFLICT = re.compile(r"conflict|concurrent writers|incompatible transaction|not found.*\.manifest", re.IGNORECASE)

log = logging.getLogger(__name__)


def tidy(corpus: Corpus, extend_indexes: Callable[[Table], None]) -> None:
    """Deletes dead rows, merges small files, extends the indexes and deletes old versions."""
    corpus.update(_drop_stale_claims)
    catalog = corpus.catalog()
    state = catalog.state
    vectors = corpus.vector_tables(state.space, state.next_space)
    with corpus.writing():
        try:
            for table in (corpus.pages, corpus.images, *vectors, *corpus.derived_tables()):
                if state.dead:
                    table.open().delete(one_of("serial", state.dead))
                _compact(table, is_images=table is corpus.images)
                extend_indexes(table)
                table.delete_old_versions()
            corpus.documents.delete_old_versions()
        except Exception as error:
            if not _CONFLICT.search(f"{type(error).__name__} {error}"):
                raise
            log.debug("Another writer came between; the next upkeep finishes this one: %s", error)
            return
        retired = _drop_unused_vectors(corpus, vectors, state.retired)

    def finish(latest: Catalog) -> None:
        latest.state.dead = dict(latest.state.dead.items() - state.dead.items())
        latest.state.retired = retired
        latest.state.untidy &= latest.dataset.version != catalog.dataset.version

    corpus.update(finish)


def _drop_stale_claims(catalog: Catalog) -> None:
    """Drops the claims of writers that died or were overtaken. A live writer notices when it publishes."""
    if claims := catalog.state.claims:
        stored = set(catalog.table["content"].to_pylist())
        catalog.state.claims = {
            serial: (content, since)
            for serial, (content, since) in claims.items()
            if content not in stored and time.time() < since + _CLAIM_SECONDS
        }


def _compact(table: Table, *, is_images: bool) -> None:
    """Merges small files and purges deleted rows. Images are costly to rewrite, so their files stay small."""
    dataset = table.open()
    target, deleted_share = (32, 0.0) if is_images else (65_536, 0.1)
    fragments = [fragment.metadata for fragment in dataset.get_fragments()]
    small = sum(fragment.physical_rows < target for fragment in fragments)
    many_deleted = any(fragment.num_deletions > deleted_share * fragment.physical_rows for fragment in fragments)
    if many_deleted or small > _MOST_SMALL_FRAGMENTS:
        dataset.optimize.compact_files(
            target_rows_per_fragment=target,
            materialize_deletions_threshold=deleted_share,
            num_threads=1,
            batch_size=32 if is_images else 1024,
        )


def _drop_unused_vectors(corpus: Corpus, used: list[Table], retired: dict[str, float]) -> dict[str, float]:
    """Deletes the tables that have been unused for the grace period, and returns the rest of the unused."""
    store, folder = filesystem(corpus.uri), f"{corpus.uri}/vectors"
    present = {path.rpartition("/")[2] for path in store.ls(folder, detail=False)} if store.exists(folder) else set()
    unused = {name for name in present if name.endswith(".lance")} - {table.uri.rpartition("/")[2] for table in used}
    expired = {name for name in unused & retired.keys() if retired[name] < time.time() - lance_table.GRACE_SECONDS}
    for name in expired:
        remove_folder(f"{folder}/{name}")
    return {name: retired.get(name, time.time()) for name in unused - expired}
