"""Searches a corpus and reads its pages, always as it is now."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace

import lance
from cachetools import LRUCache, cached

from drpixel.config import Settings
from drpixel.corpus.records import VectorSpace
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import serial_of
from drpixel.documents.page import Box, Page
from drpixel.documents.text import clean
from drpixel.errors import UsageError
from drpixel.index import INDEXES
from drpixel.index.imported_vectors import require_same_weights
from drpixel.index.query import Query, Scope
from drpixel.index.vector_spaces import query_encoder, require_same_vectors
from drpixel.models.encoders import Encoder, Vectors
from drpixel.models.images import decode
from drpixel.retrieval.corpus_sample import sampled
from drpixel.retrieval.filters import scope_of
from drpixel.retrieval.fusion import fuse
from drpixel.retrieval.hits import EVERYTHING, Filter, Hit
from drpixel.retrieval.rerankers import RERANKERS
from drpixel.retrieval.zoom import Zoomer
from drpixel.storage import is_remote

MAX_K = 1000
MAX_QUERY_CHARACTERS = 10_000
_PAGE_CACHE_SIZE = 32 << 20  # bytes
_SMALL_SESSION = 64 << 20  # bytes
_SNAPSHOT_SECONDS = 300  # well within the time for which upkeep keeps a replaced version


class Searcher:
    """The Retriever of a corpus. With `only`, it ranks as it would in a corpus of those documents alone."""

    def __init__(self, corpus: Corpus, settings: Settings, *, only: Sequence[str] = ()) -> None:
        self._corpus, self._settings, self._only = corpus, settings, only
        self._session = lance.Session()
        self._open()
        self._encoders: dict[str, Encoder] = {}
        self._refreshing, self._loading = threading.Lock(), threading.Lock()
        self._zoomer = Zoomer(settings.ingest.page_seconds)
        if settings.embedder:
            require_same_vectors(self._snapshot.space, settings.embedder)
        elif self._snapshot.space:  # embedder=null on a corpus that has one
            self._settings = replace(settings, search=replace(settings.search, keywords=1, text=0, image=0))

    def _open(self) -> None:
        # A session keeps indexes warm from version to version, those that have been replaced too.
        if self._session.size_bytes() < _SMALL_SESSION:
            self._session = lance.Session(index_cache_size_bytes=2 << 30)
        self._snapshot = Snapshot(self._corpus, self._session)
        if self._only:
            self._snapshot = sampled(self._snapshot, self._only)
        # An episode reads each page several times, and the samples of a question read the same ones.
        pages: LRUCache[object, Page] = LRUCache(_PAGE_CACHE_SIZE, lambda page: len(page.image) + len(page.text))
        self._page = cached(pages, lock=threading.Lock())(self._snapshot.page)
        self._opened = self._checked = time.monotonic()

    def snapshot(self) -> Snapshot:
        with self._refreshing:
            now = time.monotonic()
            if now > self._checked + (0.5 if is_remote(self._corpus.uri) else 0):
                if now > self._opened + _SNAPSHOT_SECONDS or not self._snapshot.is_current():
                    self._open()
                self._checked = now
            return self._snapshot

    def search(self, query: str, k: int, *, image: bytes | None = None, within: Filter = EVERYTHING) -> list[Hit]:
        check_query(query, k)
        snapshot = self.snapshot()
        scope = scope_of(snapshot, within)
        with self._corpus.reading():
            ranked = self.rank(snapshot, scope, clean(query), image, k)
            if within.docs and len(ranked) < k:  # whoever names a document wants its pages, matched or not
                keys = snapshot.pages.to_table(["key"], filter=scope.sql)["key"].to_pylist()
                ranked += [(key, 0.0) for key in sorted(set(keys) - dict(ranked).keys())]
        return _hits(snapshot, scope, ranked, k)

    def page(self, doc: str, page: int) -> Page:
        self.snapshot()
        return self._page(doc, page)

    def zoom(self, doc: str, page: int, box: Box, max_pixels: int) -> bytes:
        return self._zoomer.region(self.snapshot(), doc, page, box, max_pixels)

    def encoder(self, space: VectorSpace) -> Encoder:
        with self._loading:
            if space.name not in self._encoders:
                require_same_weights(self._corpus, space, encoder := query_encoder(space))
                self._encoders = {space.name: encoder}
            return self._encoders[space.name]

    def encode(self, space: VectorSpace, query: str | bytes) -> Vectors:
        encoder = self.encoder(space)
        return (encoder.queries([query]) if isinstance(query, str) else encoder.images([decode(query)]))[0]

    def rank(self, snapshot: Snapshot, scope: Scope, text: str, image: bytes | None, k: int) -> list[tuple[int, float]]:
        """The key and the score of the best pages: indexes, then fusion, then rerankers."""
        query = Query(snapshot, scope, text, image, k, self._settings.search, self.encode)
        fused = fuse([ranking for index in INDEXES for ranking in index.search(query)])
        for rerank in RERANKERS:
            fused = rerank(query, fused)
        return fused.pages


def check_query(query: str, k: int) -> None:
    if not 1 <= k <= MAX_K:
        raise UsageError(f"k must be from 1 to {MAX_K}, not {k}.")
    if len(query) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"The query has {len(query)} characters; the limit is {MAX_QUERY_CHARACTERS}.")


def _hits(snapshot: Snapshot, scope: Scope, ranked: Sequence[tuple[int, float]], k: int) -> list[Hit]:
    owned = [(serial, key - serial, score) for key, score in ranked if (serial := serial_of(key)) in scope.rows][:k]
    documents = snapshot.documents_at([scope.rows[serial] for serial, _, _ in owned])
    return [
        Hit(row.doc, row.source, page, score, row.title, row.authors, row.date, row.categories)
        for row, (_, page, score) in zip(documents, owned, strict=True)
    ]
