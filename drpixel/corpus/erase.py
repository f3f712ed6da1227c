"""Deletes every byte of what has left a corpus, without the grace period that upkeep gives to readers."""

import logging
import shutil
import time
from collections.abc import Callable

from drpixel.corpus.disk_reserve import keep_reserve, release_reserve
from drpixel.corpus.store import Corpus, is_conflict
from drpixel.corpus.tables import one_of
from drpixel.corpus.upkeep import drop_unused_vectors, purge_files, rebuild_indexes, tidy
from drpixel.errors import DrpixelError
from drpixel.runtime.lance_table import Table
from drpixel.storage import DiskFull, is_remote, storage_errors

_ATTEMPTS = 5  # as another process's upkeep may come between

log = logging.getLogger(__name__)


def make_room(corpus: Corpus) -> None:
    """Frees the space that can be freed without writing anything."""
    with corpus.writing():
        release_reserve(corpus)
    _delete_history(corpus)


def erase(corpus: Corpus, extend_indexes: Callable[[Table], None]) -> None:
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            _rewrite_tables(corpus, extend_indexes)
            break
        except DiskFull as error:
            _delete_history(corpus)  # and with it the file that did not fit
            raise DiskFull(
                f"The documents are out of {corpus.uri}, but the disk is too full to finish erasing them; "
                "make room for a copy of its largest file, and run this again."
            ) from error
        except DrpixelError as error:
            if not (attempts_left and is_conflict(error)):
                raise
    if not _delete_history(corpus) and not is_remote(corpus.uri):
        log.warning("Another process may be writing, so files that a killed run left stay; erase again after it.")
    keep_reserve(corpus)


def _rewrite_tables(corpus: Corpus, extend_indexes: Callable[[Table], None]) -> None:
    """Rewrites the tables without their dead rows, in steps that each give space back, as the disk may be full."""
    state = corpus.catalog().state
    with corpus.writing():
        tables = corpus.page_tables(state)
        for table in tables:
            table.open().delete(one_of("serial", state.dead))
        drop_unused_vectors(corpus, state, grace_seconds=0)
    _end_step(corpus)
    for table in tables:
        while _purge_some(corpus, table):
            _end_step(corpus)
        with corpus.writing():
            rebuild_indexes(table)
    tidy(corpus, extend_indexes)
    corpus.update(lambda catalog: setattr(catalog.state, "unpurged_since", 0))


def _purge_some(corpus: Corpus, table: Table) -> bool:
    with corpus.writing():
        room = None if is_remote(corpus.uri) else 1 + shutil.disk_usage(corpus.uri).free // 2
        return purge_files(table, room)


def _end_step(corpus: Corpus) -> None:
    """Deletes what a step has replaced. First it changes the catalog, so that readers open the tables anew."""
    corpus.update(lambda catalog: setattr(catalog.state, "unpurged_since", time.time()))
    _delete_history(corpus)


def _delete_history(corpus: Corpus) -> bool:
    """Deletes old versions. Uncommitted files go too if no writer can own them, and it returns whether they did."""
    state = corpus.catalog().state
    with corpus.lock(exclusive=True) as is_alone, storage_errors(f"erase from the corpus at {corpus.uri}"):
        for table in (*corpus.page_tables(state), corpus.documents):
            done = table.open().cleanup_old_versions(retain_versions=1, delete_unverified=is_alone)
            if done.failed_deletes:  # Lance only counts them
                raise OSError(f"old files of {table.uri} could not be deleted; see that you may delete there")
    return is_alone
