"""Takes documents out of a corpus."""

import logging
from collections.abc import Sequence
from functools import partial

from drpixel.corpus.catalog import Catalog
from drpixel.corpus.erase import erase as erase_dead_rows
from drpixel.corpus.erase import make_room
from drpixel.corpus.removals import removal_record
from drpixel.corpus.store import Corpus
from drpixel.corpus.upkeep import tidy
from drpixel.documents.files import is_gone
from drpixel.errors import NotFound, UsageError
from drpixel.index import extend_indexes
from drpixel.storage import absolute, filesystem

log = logging.getLogger(__name__)


def remove(corpus: Corpus, names: Sequence[str], *, erase: bool = False) -> int:
    """Removes documents by id or source, and returns how many. If a name is unknown, nothing is removed.

    `erase` also deletes the bytes of these and of every document that was removed or replaced before.
    """
    if not names and not erase:
        raise UsageError("Name at least one document to remove.")
    if erase:
        make_room(corpus)
    removed, unknown, copies = corpus.update(partial(_drop, names))
    if erase:
        _delete_downloads(corpus)
        erase_dead_rows(corpus, extend_indexes)
    if unknown is not None:  # it may have left by pruning, which keeps no record
        erased = ", and only what had left it before was erased" if erase else ""
        raise NotFound(f"The corpus has no document {unknown!r}, so nothing was removed{erased}; see `drpixel status`.")
    for doc in copies:
        log.warning("The same pages stay in the corpus as %s, which has the same bytes; remove that too.", doc)
    if not erase:
        tidy(corpus, extend_indexes)
    return removed


def _drop(names: Sequence[str], catalog: Catalog) -> tuple[int, str | None, list[str]]:
    """Returns how many were dropped, the first unknown name, and the documents that still hold their pages."""
    documents, known = catalog.documents, catalog.removed | catalog.documents
    by_doc = {document.doc: source for source, document in known.items()}
    sources = {by_doc.get(name) or (name if name in known else absolute(name)): name for name in names}
    if unknown := [name for source, name in sources.items() if source not in known]:
        return 0, unknown[0], []
    dropped = [documents.pop(source) for source in sources if source in documents]
    catalog.removed |= {row.source: removal_record(row, row.doc, row.content) for row in dropped}
    contents, state = {known[source].content for source in sources} - {""}, catalog.state
    state.claims = {serial: claim for serial, claim in state.claims.items() if claim[0] not in contents}
    return len(dropped), None, [row.doc for row in documents.values() if row.content in contents]


def _delete_downloads(corpus: Corpus) -> None:
    """Deletes the PDFs of removed arXiv papers, which lie in the corpus itself."""
    with corpus.writing():
        for source in corpus.catalog().removed:
            if source.startswith(f"{corpus.uri}/arxiv/") and not is_gone(source):
                filesystem(source).rm_file(source)
