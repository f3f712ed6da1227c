"""Searches chunks and figures, ranked in the very way that pages are."""

import copy
import threading
from dataclasses import dataclass

from drpixel.config import Settings
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.tables import one_of, serial_of
from drpixel.documents.page import Box, Page
from drpixel.documents.png import cut_png
from drpixel.documents.text import clean
from drpixel.errors import UsageError
from drpixel.index.chunks import KINDS, Kind, Units
from drpixel.models.images import decode
from drpixel.retrieval.corpus_sample import indexed_copy
from drpixel.retrieval.filters import scope_of
from drpixel.retrieval.hits import EVERYTHING, Filter, Hit
from drpixel.retrieval.search import Searcher, check_query


@dataclass(frozen=True)
class UnitHit:
    doc: str
    source: str
    content: str
    page: int
    score: float
    index: int  # among its document's chunks or figures, from 0
    text: str
    box: Box | None  # a figure's


class NotBuilt(UsageError):
    """A baseline is missing or incomplete. It is not searched then, as it would lose to pages unfairly."""


@dataclass(frozen=True)
class FigureCrops:
    """The Retriever of the baselines. It cuts a figure from the stored page, so that is as sharp as a page is."""

    searcher: Searcher

    def search(self, query: str, k: int, *, image: bytes | None = None, within: Filter = EVERYTHING) -> list[Hit]:
        return self.searcher.search(query, k, image=image, within=within)

    def page(self, doc: str, page: int) -> Page:
        return self.searcher.page(doc, page)

    def zoom(self, doc: str, page: int, box: Box, max_pixels: int) -> bytes:
        [image] = self.searcher.snapshot().page_images([(doc, page)])
        return cut_png(decode(image), box, max_pixels)


class Baselines:
    """Searches chunks and figures, from any number of threads. Follows changes to the corpus as `searcher` does."""

    def __init__(self, searcher: Searcher, settings: Settings) -> None:
        self._searcher, self._settings = searcher, settings
        self._opened: dict[Kind, tuple[Snapshot, Snapshot]] = {}
        # A searcher holds one encoder at a time, so chunks that have their own get a searcher of their own.
        own = settings.baselines.text_embedder and Searcher(searcher.snapshot().corpus, settings)
        self._rankers = {"text": own or searcher, "figure": searcher}
        self._lock = threading.Lock()

    def kinds(self) -> list[Kind]:
        """The kinds of baseline that have been built. Cheap enough for a health check."""
        snapshot = self._searcher.snapshot()
        with snapshot.corpus.reading():
            return [kind for kind in KINDS if Units(snapshot, kind, self._settings).rows.exists()]

    def search(self, kind: Kind, query: str, k: int, *, within: Filter = EVERYTHING) -> list[UnitHit]:
        check_query(query, k)
        view = self._view(kind)
        scope = scope_of(view, within)
        with view.corpus.reading():
            ranked = self._rankers[kind].rank(view, scope, clean(query), None, k)[:k]
            stored = view.pages.to_table(filter=one_of("key", dict(ranked))).to_pylist()
        units = {unit["key"]: unit for unit in stored}
        ranked = [(key, score) for key, score in ranked if key in units]
        documents = view.documents_at([scope.rows[serial_of(key)] for key, _ in ranked])
        hits = []
        for row, (key, score) in zip(documents, ranked, strict=True):
            page, text, box = (units[key][name] for name in ("page", "text", "box"))
            shown = text[: self._settings.baselines.shown_characters]
            index = key - row.serial
            hits.append(UnitHit(row.doc, row.source, row.content, page, score, index, shown, box and tuple(box)))
        return hits

    def _view(self, kind: Kind) -> Snapshot:
        snapshot = self._searcher.snapshot()
        with self._lock:
            if kind not in self._opened or self._opened[kind][0] is not snapshot:
                with snapshot.corpus.reading():
                    self._opened[kind] = snapshot, _with_units(snapshot, Units(snapshot, kind, self._settings))
            return self._opened[kind][1]


def _with_units(snapshot: Snapshot, units: Units) -> Snapshot:
    """A copy of the snapshot with chunks or figures in place of its pages, for the indexes to search."""
    if not units.rows.exists():
        raise NotBuilt(f"This corpus has no {units.kind} baseline; build it with `drpixel baselines`.")
    if missing := units.missing(snapshot):
        raise NotBuilt(
            f"The {units.kind} baseline lacks {len(missing)} new or edited documents; run `drpixel baselines`."
        )
    view = copy.copy(snapshot)
    view.pages, view.space = units.rows.open(), units.space()
    view.vectors = {channel: units.vectors.open() for channel in view.space.channels} if view.space else {}
    if snapshot.sampled_pages is not None:
        view.pages = indexed_copy(view.pages, snapshot.rows)
        return view
    tables = (view.pages, *view.vectors.values())
    gone = {serial for table in tables for serial in table.to_table(["serial"])["serial"].unique().to_pylist()}
    gone -= snapshot.rows.keys()
    view.published = f"NOT {one_of('serial', gone)}" if gone else None
    return view
