"""Keeps a corpus fast and small. Safe beside any number of readers and writers."""

import logging
import time
from collections.abc import Callable
from typing import Any

import lance

from drpixel.corpus.catalog import Catalog, State
from drpixel.corpus.disk_reserve import keep_reserve
from drpixel.corpus.store import Corpus, is_conflict
from drpixel.corpus.tables import one_of
from drpixel.documents.words import LANCE_ANALYSIS
from drpixel.errors import DrpixelError
from drpixel.runtime import lance_table
from drpixel.runtime.lance_table import Table
from drpixel.storage import filesystem, remove_folder

_CLAIM_SECONDS = 24 * 3600
_PURGE_SECONDS = 7 * 24 * 3600  # how long deleted rows may stay in files and indexes, which are costly to rewrite
_MOST_SMALL_FRAGMENTS = 16
_FEWEST_TO_TRAIN = 1000  # vectors; fewer are scanned

log = logging.getLogger(__name__)


def tidy_if_due(corpus: Corpus, extend_indexes: Callable[[Table], None]) -> None:
    """Runs upkeep if the corpus has changed, or if something that upkeep spared has had its time."""
    catalog = corpus.catalog()
    if catalog.state.untidy:
        tidy(corpus, extend_indexes)
        return
    try:
        with corpus.reading():
            if _has_expired(catalog):
                tidy(corpus, extend_indexes)
    except DrpixelError as error:  # a run with nothing new works on a corpus that it can only read
        log.warning("Upkeep is due, and was left for later. %s", error)


def tidy(corpus: Corpus, extend_indexes: Callable[[Table], None]) -> None:
    """Deletes dead rows, merges small files, extends the indexes and deletes old versions."""
    corpus.update(_drop_stale_claims)
    catalog = corpus.catalog()
    state = catalog.state
    purge = _is_purge_due(state)
    with corpus.writing():
        try:
            has_deleted_rows = bool(state.dead or _with_deleted_rows(corpus.pages.open()))
            for table in corpus.page_tables(state):
                if state.dead:
                    table.open().delete(one_of("serial", state.dead))
                if purge:
                    purge_files(table)
                    rebuild_indexes(table)
                _compact(table)
                extend_indexes(table)
                table.delete_old_versions()
            corpus.documents.delete_old_versions()
        except Exception as error:
            if not is_conflict(error):
                raise
            log.debug("Another writer came between; the next upkeep finishes this one: %s", error)
            return
        retired = drop_unused_vectors(corpus, state, lance_table.GRACE_SECONDS)

    def finish(latest: Catalog) -> None:
        latest.state.dead = dict(latest.state.dead.items() - state.dead.items())
        latest.state.retired = retired
        latest.state.untidy &= latest.dataset.version != catalog.dataset.version
        if purge:
            latest.state.unpurged_since = 0
        elif has_deleted_rows:
            latest.state.unpurged_since = latest.state.unpurged_since or time.time()

    corpus.update(finish)
    keep_reserve(corpus)


def _has_expired(catalog: Catalog) -> bool:
    """Whether a replaced version, an unused table, a claim or deleted rows are past their time."""
    state, now = catalog.state, time.time()
    replaced = [version["timestamp"].timestamp() for version in catalog.dataset.versions()[1:]]
    return (
        any(since < now - lance_table.GRACE_SECONDS for since in (*replaced, *state.retired.values()))
        or any(since < now - _CLAIM_SECONDS for _, since in state.claims.values())
        or _is_purge_due(state)
    )


def _is_purge_due(state: State) -> bool:
    return 0 < state.unpurged_since < time.time() - _PURGE_SECONDS


def _drop_stale_claims(catalog: Catalog) -> None:
    """Drops the claims of writers that died or were overtaken. A live writer notices when it publishes."""
    if claims := catalog.state.claims:
        stored = set(catalog.table["content"].to_pylist())
        catalog.state.claims = {
            serial: (content, since)
            for serial, (content, since) in claims.items()
            if content not in stored and time.time() < since + _CLAIM_SECONDS
        }


def _compact(table: Table) -> None:
    """Merges small files, and rewrites those of which a large share is deleted."""
    dataset = table.open()
    options = _compaction_options(dataset)
    target, deleted_share = options["target_rows_per_fragment"], options["materialize_deletions_threshold"]
    fragments = [fragment.metadata for fragment in dataset.get_fragments()]
    small = sum(fragment.physical_rows < target for fragment in fragments)
    many_deleted = any(fragment.num_deletions > deleted_share * fragment.physical_rows for fragment in fragments)
    if many_deleted or small > _MOST_SMALL_FRAGMENTS:
        dataset.optimize.compact_files(**options)


def _compaction_options(dataset: lance.LanceDataset) -> dict[str, Any]:
    """Images are costly to rewrite, so their files stay small."""
    target, deleted_share, batch = (32, 0.0, 32) if "image" in dataset.schema.names else (65_536, 0.1, 1024)
    return {
        "target_rows_per_fragment": target,
        "materialize_deletions_threshold": deleted_share,
        "batch_size": batch,
        "num_threads": 1,
    }


def purge_files(table: Table, most_bytes: int | None = None) -> bool:
    """Rewrites the files that hold deleted rows, and returns whether it rewrote any. One may exceed `most_bytes`."""
    dataset = table.open()
    if not (affected := _with_deleted_rows(dataset)):
        return False
    done = dataset.optimize.compact_files(
        **_compaction_options(dataset) | {"materialize_deletions_threshold": 0.0},
        excluded_fragment_ids=list({fragment.fragment_id for fragment in dataset.get_fragments()} - affected),
        max_source_bytes=most_bytes,
        source_budget_mode="soft",
    )
    return done.fragments_removed > 0


def rebuild_indexes(table: Table) -> None:
    """Builds the keyword and vector indexes anew. Lance leaves the words and vectors of deleted files in them."""
    dataset = table.open()
    for index in dataset.describe_indices():
        [column] = index.field_names
        if index.index_type == "Inverted":
            dataset.create_scalar_index(column, "INVERTED", replace=True, memory_limit=512, **LANCE_ANALYSIS)
        elif index.index_type.startswith("IVF") and dataset.count_rows() < _FEWEST_TO_TRAIN:
            dataset.drop_index(index.name)
        elif index.index_type.startswith("IVF"):
            dataset.optimize.optimize_indices(index_names=[index.name], retrain=True)


def _with_deleted_rows(dataset: lance.LanceDataset) -> set[int]:
    return {fragment.fragment_id for fragment in dataset.get_fragments() if fragment.metadata.deletion_file}


def drop_unused_vectors(corpus: Corpus, state: State, grace_seconds: float) -> dict[str, float]:
    """Deletes the tables that have been unused for the grace period, and returns the rest of the unused."""
    used, retired = corpus.vector_tables(state.space, state.next_space), state.retired
    store, folder = filesystem(corpus.uri), f"{corpus.uri}/vectors"
    present = {path.rpartition("/")[2] for path in store.ls(folder, detail=False)} if store.exists(folder) else set()
    unused = {name for name in present if name.endswith(".lance")} - {table.uri.rpartition("/")[2] for table in used}
    expired = {name for name in unused & retired.keys() if retired[name] < time.time() - grace_seconds}
    for name in expired:
        remove_folder(f"{folder}/{name}")
    return {name: retired.get(name, time.time()) for name in unused - expired}
