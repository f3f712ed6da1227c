"""Searches a corpus and reads its pages, always as it is now."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace

import lance
from cachetools import LRUCache, cached

from drpixel.config import Settings
from drpixel.corpus.page import Box, Page
from drpixel.corpus.records import Channel, Space
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.spaces import query_encoder, require_same_vectors
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import serial_of
from drpixel.corpus.text import clean
from drpixel.corpus.zoom import Magnifier
from drpixel.errors import UsageError
from drpixel.models.encoders import Encoder, Vectors
from drpixel.models.pictures import decode
from drpixel.retrieval.channels import keyword_ranking, vector_scores
from drpixel.retrieval.fusion import DEPTH, Ranking, fuse
from drpixel.retrieval.hits import EVERYTHING, Filter, Hit
from drpixel.retrieval.sample import sampled
from drpixel.retrieval.scope import Scope, scope_of
from drpixel.storage import is_remote

MAX_K = 1000
MAX_QUERY_CHARACTERS = 10_000
_PAGES_KEPT = 32 << 20  # bytes
_SOON_READ_AGAIN = 64 << 20  # bytes
_SNAPSHOT_SECONDS = 300  # well within the time for which upkeep keeps a replaced version
_LEAST_SKILL = 0.01  # an encoder that only guesses still orders the pages that nothing else finds


class Searcher:
    """The Retriever of a corpus. With `only`, it ranks as it would in a corpus of those documents alone."""

    def __init__(self, corpus: Corpus, settings: Settings, *, only: Sequence[str] = ()) -> None:
        self._corpus, self._settings, self._only = corpus, settings, only
        self._session = lance.Session()
        self._open()
        self._encoders: dict[str, Encoder] = {}
        self._refreshing, self._loading = threading.Lock(), threading.Lock()
        self._magnifier = Magnifier(settings.ingest.page_seconds)
        if settings.embedder:
            require_same_vectors(self._snapshot.space, settings.embedder)
        elif self._snapshot.space:  # embedder=null on a corpus that has one
            self._settings = replace(settings, search=replace(settings.search, keywords=1, text=0, image=0))

    def _open(self) -> None:
        # A session keeps indexes warm from version to version, those that have been replaced too.
        if self._session.size_bytes() < _SOON_READ_AGAIN:
            self._session = lance.Session(index_cache_size_bytes=2 << 30)
        self._snapshot = Snapshot(self._corpus, self._session)
        if self._only:
            self._snapshot = sampled(self._snapshot, self._only)
        # An episode reads each page several times, and the samples of a question read the same ones.
        pages: LRUCache[object, Page] = LRUCache(_PAGES_KEPT, lambda page: len(page.image) + len(page.text))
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
        return self._magnifier.region(self.snapshot(), doc, page, box, max_pixels)

    def encoder(self, space: Space) -> Encoder:
        with self._loading:
            if space.name not in self._encoders:
                self._encoders = {space.name: query_encoder(space)}
            return self._encoders[space.name]

    def encode(self, space: Space, query: str) -> Vectors:
        return self.encoder(space).queries([query])[0]

    def rank(
        self, snapshot: Snapshot, scope: Scope, query: str, image: bytes | None, k: int
    ) -> list[tuple[int, float]]:
        weights, space = self._settings.search, snapshot.space
        probes: list[tuple[Channel, Vectors, float]] = []
        if image is not None:
            if space is None or "image" not in space.channels:
                raise UsageError("This corpus has no image vectors to search by image; see `drpixel reindex`.")
            # It outweighs all the words, so that a page is first for its own image whatever is asked.
            probes.append(("image", self.encoder(space).images([decode(image)])[0], 100))
        if query and space and (channels := [name for name in space.channels if getattr(weights, name) > 0]):
            vector = self.encode(space, query)
            probes += [
                (name, vector, getattr(weights, name) * max(space.skill[name], _LEAST_SKILL)) for name in channels
            ]
        by_words = bool(query) and (weights.keywords > 0 or not probes)
        depth = max(k, DEPTH) if by_words or len(probes) > 1 else k
        rankings, lacking = [], 1.0
        if by_words:
            ranking, lacking = keyword_ranking(snapshot, scope, query, depth, weights, bool(probes))
            if space and weights.image > 0 and space.skill.get("image"):
                # Its best page scores 1 however little of the query that has, which no picture could then outrank.
                ranking = replace(ranking, weight=ranking.weight * max((1 - lacking) ** 2, _LEAST_SKILL))
            rankings.append(ranking)
        for channel, vector, weight in probes:
            scores = vector_scores(snapshot, scope, channel, vector, depth, weights.effort)
            if channel == "text":  # it reads the same words, and knows better only where the query has others
                weight *= max(lacking**2, _LEAST_SKILL)
            rankings.append(Ranking(scores, weight, min(scores.values(), default=0)))
        return list(rankings[0].scores.items()) if len(rankings) == 1 else fuse(rankings)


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
