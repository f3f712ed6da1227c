"""A corpus as it was at one moment: whole documents only, whatever writers do meanwhile."""

from collections.abc import Sequence
from functools import cached_property

import lance
import pyarrow as pa

from drpixel.corpus.catalog import as_documents
from drpixel.corpus.doc_ids import nearest_id
from drpixel.corpus.records import Document
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import MAX_PAGES, blocks_of, images_at, one_of
from drpixel.documents.page import Page
from drpixel.errors import NotFound


class Snapshot:
    def __init__(self, corpus: Corpus, session: lance.Session | None = None) -> None:
        self.corpus = corpus
        with corpus.reading():
            while True:
                self.catalog = corpus.catalog(session)
                self.space = space = self.catalog.state.space
                self.pages = corpus.pages.open(session)
                self.images = corpus.images.open(session)
                self.vectors = (
                    {name: corpus.vectors(space, name).open(session) for name in space.channels} if space else {}
                )
                if self.is_current():  # else the tables may hold rows that this catalog knows nothing of
                    break
            self.serials: list[int] = self.catalog.table["serial"].to_pylist()  # of each row of the catalog
        unpublished = [*self.catalog.state.claims, *self.catalog.state.dead]
        self.published = f"NOT {one_of('serial', unpublished)}" if unpublished else None
        self.sampled_pages: int | None = None  # in a view of some documents, how many pages those have

    def is_current(self) -> bool:
        with self.corpus.reading():
            return self.catalog.is_current()

    @cached_property
    def rows(self) -> dict[int, int]:
        """The catalog row of each published serial; the first, if several documents share it."""
        return {serial: row for row, serial in reversed(list(enumerate(self.serials))) if serial}

    @cached_property
    def _rows_by_doc(self) -> dict[str, int]:
        return {doc: row for row, doc in enumerate(self.catalog.table["doc"].to_pylist()) if self.serials[row]}

    def row_of(self, doc: str) -> int:
        if doc not in self._rows_by_doc:
            near = nearest_id(doc[:200], self._rows_by_doc, self.catalog.table["doc"])
            hint = f"did you mean {near!r}?" if near else "`drpixel status` lists them."
            raise NotFound(f"The corpus has no document {doc!r}; {hint}")
        return self._rows_by_doc[doc]

    def documents_at(self, rows: Sequence[int]) -> list[Document]:
        return as_documents(self.catalog.table.take(pa.array(rows, pa.int64())))

    def document(self, doc: str) -> Document:
        return self.documents_at([self.row_of(doc)])[0]

    def page(self, doc: str, page: int) -> Page:
        [image] = self.page_images([(doc, page)])
        document = self.document(doc)
        with self.corpus.reading():
            [row] = self.pages.to_table(["text", "boxes"], filter=one_of("key", [document.serial + page])).to_pylist()
        return Page(doc, document.source, page, image, blocks_of(**row), document.title, document.content)

    def page_images(self, pages: Sequence[tuple[str, int]]) -> list[bytes]:
        """The PNG of each (doc, page), in one read."""
        keys = [self.serials[self.row_of(doc)] + (page if 0 < page <= MAX_PAGES else 0) for doc, page in pages]
        with self.corpus.reading():
            found = images_at(self.images, keys)
        for key, (doc, page) in zip(keys, pages, strict=True):
            if key not in found:
                raise NotFound(f"The document {doc!r} has no page {page}; it has {self.document(doc).pages}.")
        return [found[key] for key in keys]
