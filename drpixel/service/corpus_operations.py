"""The service's read-only operations on a corpus. They run in the retriever, beside the tables and the encoder."""

import io

import pyarrow.compute as pc
from PIL import Image

from drpixel.config import Settings
from drpixel.corpus.store import Corpus
from drpixel.documents.page import Box
from drpixel.errors import NotFound, UsageError
from drpixel.models.images import crop
from drpixel.retrieval.baselines import Baselines
from drpixel.retrieval.filters import scope_of
from drpixel.retrieval.hits import Filter
from drpixel.service.query_batching import BatchingSearcher
from drpixel.service.schemas import DocumentEntry, DocumentList, PageDetail, PageHit, version_of


class CorpusOperations(BatchingSearcher):
    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        if settings.remote.url:
            raise UsageError("A server searches its own corpus; leave remote.url out.")
        super().__init__(corpus, settings)
        self.baselines = Baselines(self, settings)

    def warm(self) -> None:
        """Loads the encoder and the indexes, so that the first user does not wait for them."""
        self.search("first search", 1)

    def require_pages(self, within: Filter) -> None:
        """Raises if the filter matches no document. An episode would take that for an outage or a failed search."""
        if not scope_of(self.snapshot(), within).rows:
            raise NotFound("There is no document to search; widen the filter, or add some with `drpixel ingest`.")

    def find(self, query: str, k: int, image: bytes | None, within: Filter) -> list[PageHit]:
        if not query.strip() and image is None:
            raise UsageError("Give words or an image to search for.")
        hits = self.search(query, k, image=image, within=within)
        snapshot = self.snapshot()
        documents = snapshot.documents_at([snapshot.row_of(hit.doc) for hit in hits])
        return [
            PageHit(
                doc=hit.doc,
                source=hit.source,
                page=hit.page,
                version=version_of(document.content),
                score=hit.score,
                title=hit.title,
            )
            for hit, document in zip(hits, documents, strict=True)
        ]

    def detail(self, doc: str, page: int) -> PageDetail:
        snapshot = self.snapshot()
        found = snapshot.page(doc, page)
        version, pages = version_of(found.content), snapshot.document(doc).pages
        return PageDetail(
            doc=doc, source=found.source, page=page, version=version, title=found.title, pages=pages, text=found.text
        )

    def picture(self, doc: str, page: int, width: int | None, box: Box | None) -> tuple[bytes, str]:
        """The stored PNG, or a WebP of at most `width`; and the document's version."""
        snapshot = self.snapshot()
        [data] = snapshot.page_images([(doc, page)])
        if width or box:
            image = crop(Image.open(io.BytesIO(data)), box or (0, 0, 1, 1))
            if width:
                image.thumbnail((width, 4 * width), Image.Resampling.LANCZOS, reducing_gap=1.5)
            file = io.BytesIO()
            image.save(file, "WEBP", quality=80, method=1)
            data = file.getvalue()
        return data, version_of(snapshot.document(doc).content)

    def documents(self, containing: str, offset: int, limit: int) -> DocumentList:
        snapshot = self.snapshot()
        table = snapshot.catalog.table
        named = [pc.match_substring(table[name], containing, ignore_case=True) for name in ("doc", "title")]
        rows = pc.indices_nonzero(pc.and_(pc.not_equal(table["serial"], 0), pc.or_(*named)).combine_chunks())
        entries = [
            DocumentEntry(
                doc=row.doc,
                source=row.source,
                page=1,
                version=version_of(row.content),
                title=row.title,
                pages=row.pages,
                authors=list(row.authors),
                date=row.date,
            )
            for row in snapshot.documents_at(rows[offset : offset + limit].to_pylist())
        ]
        return DocumentList(total=len(rows), pages=pc.sum(table["pages"].take(rows)).as_py() or 0, documents=entries)
