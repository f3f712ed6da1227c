"""Brings a corpus up to date with its sources."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import cache, partial

from drpixel.config import Settings
from drpixel.corpus.catalog import Catalog, State
from drpixel.corpus.disk_reserve import keep_reserve
from drpixel.corpus.doc_ids import with_names
from drpixel.corpus.records import Document, Failure, IngestReport
from drpixel.corpus.removals import Removals
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import new_serials
from drpixel.corpus.upkeep import tidy_if_due
from drpixel.corpus.writer import NewDocument, Writer
from drpixel.documents.files import File, is_gone
from drpixel.errors import UsageError
from drpixel.index import create_indexes, extend_indexes
from drpixel.index.embedding import describe, plan
from drpixel.index.imported_vectors import require_same_weights_on_worker
from drpixel.index.vector_spaces import require_same_vectors
from drpixel.ingestion.inspect_files import FileInfo, are_many, inspect_files
from drpixel.ingestion.pipeline import packed, write_documents
from drpixel.ingestion.render_pages import Part, render_task
from drpixel.ingestion.sources import Listing, list_sources
from drpixel.runtime.cluster import capacity, cluster
from drpixel.runtime.pipeline import Progress
from drpixel.storage import patiently

_SCAN_COST = 8  # a task takes fewer pages that are likely to need OCR

log = logging.getLogger(__name__)


def ingest(
    corpus: Corpus,
    sources: Sequence[str | os.PathLike[str]],
    settings: Settings,
    *,
    prune: bool = False,
    retry_failed: bool = False,
    on_progress: Progress | None = None,
) -> IngestReport:
    listings = list_sources(sources, skip=f"{corpus.uri}/arxiv")
    found = [file for listing in listings for file in listing.files]
    files = {file.source: file for file in found} | {file.source: file for file in found if file.named}
    report = ingest_files(corpus, list(files.values()), settings, retry_failed=retry_failed, on_progress=on_progress)
    report.failed += dict.fromkeys(failure for listing in listings for failure in listing.unreadable)
    with patiently():
        report.removed = corpus.update(partial(_drop_missing, listings, prune, cache(is_gone)))
        tidy_if_due(corpus, extend_indexes)
    return report


@patiently()
def ingest_files(
    corpus: Corpus,
    files: Sequence[File],
    settings: Settings,
    *,
    retry_failed: bool = False,
    on_progress: Progress | None = None,
) -> IngestReport:
    """Ingests the new and changed files. Creates the corpus if need be, and leaves upkeep to the caller."""
    catalog = corpus.catalog() if corpus.exists() else None
    documents, removed = (catalog.documents, catalog.removed) if catalog else ({}, {})
    if catalog:
        _require_same_build(catalog.state, settings)
    changed = [
        replace(file, doc=record.doc) if record else file
        for file in files
        if (record := removed.get(file.source)) is None or file.named or file.stamp != record.stamp
        if _needs_ingest(file, documents.get(file.source), retry_failed)
    ]
    report = IngestReport()
    if changed or not catalog:
        with cluster() if not catalog or are_many(changed) else nullcontext():  # to start it only once
            catalog = catalog or _create(corpus, settings)
            infos = inspect_files(with_names(changed, documents), settings)
            writer = Writer(corpus, catalog.state.space, report)
            settled, new = _triage(infos, catalog)
            writer.publish(settled)
            if new:
                _render(writer, new, settings, on_progress)
        catalog = corpus.catalog()
        documents, removed = catalog.documents, catalog.removed
    rows = [documents[file.source] for file in files if file.source in documents]
    report.failed = [Failure(row.source, row.reason) for row in rows if row.reason]
    report.skipped = sum(file.source in removed for file in files)
    report.unchanged = len(files) - report.added - report.updated - len(report.failed) - report.skipped
    return report


def _needs_ingest(file: File, known: Document | None, retry_failed: bool) -> bool:
    return known is None or known.stamp != file.stamp or (bool(known.reason) and (known.transient or retry_failed))


def _create(corpus: Corpus, settings: Settings) -> Catalog:
    space = describe(settings.embedder) if settings.embedder else None
    corpus.create(State(settings.profile, asdict(settings.render), space), create_indexes)
    keep_reserve(corpus)
    catalog = corpus.catalog()
    _require_same_build(catalog.state, settings)  # another process may have been first
    return catalog


def _require_same_build(state: State, settings: Settings) -> None:
    require_same_vectors(state.space, settings.embedder)
    for name, value in asdict(settings.render).items():
        if name != "ocr" and value != state.render[name]:
            raise UsageError(
                f"This corpus was built with render.{name}={state.render[name]}, not {value}; "
                "leave that setting out, or ingest into a new corpus."
            )


def _triage(infos: Sequence[FileInfo], catalog: Catalog) -> tuple[list[NewDocument], list[tuple[NewDocument, bool]]]:
    """Splits files into documents that need no rendering, and those that do, each with whether it looks scanned."""
    documents, removals = catalog.documents, Removals(catalog)
    sources_by_content = defaultdict(list)
    for document in documents.values():
        sources_by_content[document.content].append(document.source)
    settled = [NewDocument([info.file], trouble=info.trouble) for info in infos if info.trouble]
    files_by_content = defaultdict(list)
    for info in infos:
        if info.outline and removals.keeping_out(info.file, info.content, None):
            settled.append(NewDocument([info.file], info.content))
        elif info.outline:
            if info.outline.dynamic_form:
                log.warning("%s is a dynamic XFA form, whose fields cannot be drawn.", info.file.source)
            files_by_content[info.content, info.outline].append(info.file)
    new, serials = [], new_serials(document.serial for document in documents.values())
    for (content, outline), files in files_by_content.items():
        if content in sources_by_content:
            newcomers = [file.source for file in files if not documents.get(file.source, Document("", "")).serial]
            moved = dict(zip(newcomers, filter(is_gone, sources_by_content[content]), strict=False))
            settled.append(NewDocument(files, content, moved=moved))
        else:
            new.append((NewDocument(files, content, outline.pages, next(serials)), outline.scanned))
    return settled, new


def _render(
    writer: Writer, new: Sequence[tuple[NewDocument, bool]], settings: Settings, on_progress: Progress | None
) -> None:
    documents = [document for document, _ in new]
    total = sum(document.pages for document in documents)
    with cluster():
        require_same_weights_on_worker(writer.corpus, writer.space)
        stages, size = plan(partial(render_task, writer.corpus, settings, writer.space), writer.space, settings)
        size = min(size, max(_SCAN_COST, total // (2 * capacity()[0])))  # a small job still reaches every core
        work = ((document, document.pages, _SCAN_COST if scanned else 1) for document, scanned in new)
        tasks = ([_part(*run) for run in task] for task in packed(work, size))
        write_documents(writer, documents, tasks, stages, settings.ingest.commit_seconds, on_progress)


def _part(document: NewDocument, first: int, end: int) -> Part:
    return Part(document.files[0].source, document.files[0].stamp, document.serial, range(first + 1, end + 1))


def _drop_missing(listings: Sequence[Listing], prune: bool, is_gone: Callable[[str], bool], catalog: Catalog) -> int:
    """Forgets failures whose file is gone, and with `prune` documents too, except where a listing may hide them."""
    listed = {file.source for listing in listings for file in listing.files}
    columns = (catalog.table[name].to_pylist() for name in ("source", "serial"))
    missing = [
        source
        for source, serial in zip(*columns, strict=True)
        if source not in listed and (prune or not serial) and any(listing.scope.match(source) for listing in listings)
    ]
    hidden = {source for source in missing if any(listing.may_hide(source) for listing in listings)}
    if prune and hidden:
        log.warning("Pruning spared %d documents, such as %s, that could not be listed.", len(hidden), min(hidden))
    # A listing leaves out hidden files, and those that came while this run was working.
    return sum(bool(catalog.documents.pop(source).serial) for source in filter(is_gone, set(missing) - hidden))
