"""Commits finished work so that each document appears whole, and once."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from drpixel.corpus.batch import Batch
from drpixel.corpus.catalog import Catalog
from drpixel.corpus.doc_ids import free_name
from drpixel.corpus.records import Document, IngestReport, VectorSpace
from drpixel.corpus.removals import Removals
from drpixel.corpus.store import Corpus
from drpixel.documents.files import File
from drpixel.documents.records import Description, FailureCause

_CONFLICT = FailureCause("another process changed the corpus meanwhile; run this again", transient=True)


@dataclass
class NewDocument:
    """A document to publish: one content, under one file name or several."""

    files: list[File]
    content: str = ""
    pages: int = 0
    serial: int = 0  # 0 where no rows are written: it failed, or the corpus has this content already
    title: str = ""
    trouble: FailureCause | None = None
    moved: dict[str, str] = field(default_factory=dict)  # the source that a file had before, by its new one


class Writer:
    def __init__(self, corpus: Corpus, space: VectorSpace | None, report: IngestReport) -> None:
        self.corpus, self.space, self._report = corpus, space, report
        self.expected: dict[int, NewDocument] = {}  # by serial, until they are published
        self._handled: Counter[int] = Counter()
        self.failed = 0  # files

    def expect(self, new_documents: Iterable[NewDocument]) -> None:
        self.expected |= {new.serial: new for new in new_documents}

    def commit(self, batches: Sequence[Batch]) -> None:
        """Stores the batches' rows, and publishes the documents that they complete."""
        serials = {serial for batch in batches for serial in batch.handled}
        # Only once each: a claim that was dropped must stay so, as its first rows may be gone.
        self._claim([self.expected[serial] for serial in serials if serial not in self._handled])
        with self.corpus.writing():
            self.corpus.images.append([fragment for batch in batches for fragment in batch.fragments])
            self.corpus.pages.add([batch.pages for batch in batches])
            if self.space:
                store_vectors(self.corpus, self.space, batches)
        for batch in batches:
            self._handled.update(batch.handled)
            for serial, title in batch.titles.items():
                self.expected[serial].title = title
            for serial, trouble in batch.troubles.items():
                self.expected[serial].trouble = trouble
        whole = [serial for serial in serials if self._handled[serial] == self.expected[serial].pages]
        self.publish([self.expected.pop(serial) for serial in whole])

    def publish(self, new_documents: Sequence[NewDocument]) -> None:
        if new_documents:
            counts = self.corpus.update(lambda catalog: _publish(catalog, new_documents, self.space))
            self._report.added += counts["added"]
            self._report.updated += counts["updated"]
            self._report.pages += counts["pages"]
            self.failed += counts["failed"]

    def _claim(self, new_documents: Sequence[NewDocument]) -> None:
        def claim(catalog: Catalog) -> None:
            catalog.state.claims |= {new.serial: (new.content, time.time()) for new in new_documents}
            catalog.state.untidy = True

        self.corpus.update(claim)


def store_vectors(corpus: Corpus, space: VectorSpace, batches: Sequence[Batch]) -> None:
    for channel in space.channels:
        corpus.vectors(space, channel).add([batch.vectors[channel] for batch in batches if channel in batch.vectors])


def _publish(catalog: Catalog, new_documents: Sequence[NewDocument], space: VectorSpace | None) -> Counter[str]:
    documents, state = catalog.documents, catalog.state
    stored = {document.content: document for document in documents.values() if document.serial}
    taken = {document.doc for document in documents.values()}
    removals = Removals(catalog)
    counts: Counter[str] = Counter()
    for new in new_documents:
        claimed = state.claims.pop(new.serial, None)
        if new.serial and not claimed:
            state.dead[new.serial] = time.time()
        rows = stored.get(new.content)
        records = {file: removals.keeping_out(file, new.content, new.trouble) for file in new.files}
        catalog.removed |= {file.source: record for file, record in records.items() if record}
        files = [file for file, record in records.items() if not record]
        if files and rows is None and claimed and not new.trouble and state.space == space:
            rows = Document("", "", "", new.content, new.serial, new.pages, new.title)
            counts["pages"] += new.pages
            state.untidy = True
        for file in files:
            before = documents.get(file.source)
            if rows and not (before and before.serial) and new.moved.get(file.source) in documents:
                before = documents.pop(new.moved[file.source])
            before = before or Document(file.source, free_name(file, taken))
            taken.add(before.doc)
            if rows is None:
                documents[file.source] = _failed(before, file, new.trouble or _CONFLICT)
                counts["failed"] += 1
                continue
            documents[file.source] = _published(before, file, rows)
            if (before.source, before.content) != (file.source, rows.content):
                counts["updated" if before.serial else "added"] += 1
    return counts


def _published(before: Document, file: File, rows: Document) -> Document:
    known = file.description or Description(rows.title, rows.authors, rows.date, rows.categories)
    place = (file.source, before.doc, file.stamp, rows.content, rows.serial, rows.pages)
    return Document(*place, known.title, known.authors, known.date, known.categories)


def _failed(before: Document, file: File, trouble: FailureCause) -> Document:
    reason = trouble.reason + (" (the pages of its earlier version stay)" if before.serial else "")
    return replace(before, stamp=file.stamp, reason=reason, transient=trouble.transient)
