"""Moves a corpus to another embedder, from its stored pages, while search goes on with the old one."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from drpixel.config import Settings
from drpixel.corpus.batch import Batch, counting
from drpixel.corpus.catalog import Catalog
from drpixel.corpus.records import VectorSpace
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import images_at, keys_lacking, one_of
from drpixel.corpus.upkeep import tidy
from drpixel.corpus.writer import store_vectors
from drpixel.errors import DrpixelError, UsageError
from drpixel.index import create_indexes, extend_indexes
from drpixel.index.embedding import describe, plan
from drpixel.index.vector_spaces import same_vectors
from drpixel.ingestion.render_pages import pictures_for
from drpixel.runtime.cluster import cluster
from drpixel.runtime.pipeline import Progress, resumable_map
from drpixel.storage import patiently


@patiently()
def reindex(corpus: Corpus, settings: Settings, *, force: bool = False, on_progress: Progress | None = None) -> int:
    """Embeds the pages anew, and returns how many. With the corpus's own embedder it only does upkeep."""
    state = corpus.catalog().state
    embedded = 0
    if settings.embedder is None:
        _require_findable(corpus, state.space, None)
        corpus.update(partial(_switch_space, None, None, settings.profile))
    elif force or not same_vectors(state.space, settings.embedder):
        with cluster():
            resumable = state.next_space if same_vectors(state.next_space, settings.embedder) else None
            space = resumable or _create_next_space(corpus, state.space, describe(settings.embedder))
            while True:  # until no ingest has added a document meanwhile
                serials = set(corpus.catalog().table["serial"].to_pylist())
                embedded += _embed_missing(corpus, space, serials, settings, on_progress)
                tidy(corpus, extend_indexes)  # so that its index is there for the first query
                if corpus.update(partial(_switch_space, space, serials, settings.profile)):
                    break
    tidy(corpus, extend_indexes)
    return embedded


def _require_findable(corpus: Corpus, old: VectorSpace | None, new: VectorSpace | None) -> None:
    """Refuses to drop image vectors if most pages have no text, as after an import. Nothing would find them."""
    if old and "image" in old.channels and not (new and "image" in new.channels):
        with corpus.reading():
            pages = corpus.pages.open()
            if 2 * pages.count_rows("text = ''") > pages.count_rows():
                raise UsageError(
                    "Most pages of this corpus have no text, so its embedder must be one that takes images."
                )


def _create_next_space(corpus: Corpus, old: VectorSpace | None, space: VectorSpace) -> VectorSpace:
    _require_findable(corpus, old, space)
    with corpus.writing():
        corpus.create_space(space, create_indexes)
    corpus.update(lambda catalog: setattr(catalog.state, "next_space", space))
    return space


def _switch_space(space: VectorSpace | None, covered: set[int] | None, profile: str, catalog: Catalog) -> bool:
    state = catalog.state
    if space and space not in (state.space, state.next_space):
        raise DrpixelError("Another reindex has taken over this corpus.")
    if covered is not None and not covered.issuperset(catalog.table["serial"].to_pylist()):
        return False
    state.space, state.next_space, state.profile = space, None, profile
    return True


def _embed_missing(
    corpus: Corpus, space: VectorSpace, serials: set[int], settings: Settings, on_progress: Progress | None
) -> int:
    with corpus.reading():
        keys = _missing_keys(corpus, space, serials)
    stages, size = plan(partial(_load, corpus, space), space, settings)

    def commit(batches: Sequence[Batch]) -> None:
        with corpus.writing():
            store_vectors(corpus, space, batches)
        if any(batch.troubles for batch in batches):
            raise DrpixelError(f"{space.embedder['model']} gave a vector that is not finite; the old embedder stays.")

    tasks = (keys[start : start + size] for start in range(0, len(keys), size))
    count = counting(len(keys), on_progress)
    resumable_map(tasks, stages, commit=commit, wave_seconds=settings.ingest.commit_seconds, on_result=count)
    return len(keys)


def _missing_keys(corpus: Corpus, space: VectorSpace, serials: set[int]) -> NDArray[np.int64]:
    """The keys of the pages that lack a vector. A page without text has none in the text channel."""
    missing = [
        keys_lacking(corpus.pages.open(), serials, corpus.vectors(space, channel).open(), with_text=channel == "text")
        for channel in space.channels
    ]
    return np.unique(np.concatenate(missing))


@patiently()
def _load(corpus: Corpus, space: VectorSpace, keys: NDArray[np.int64]) -> Batch:
    with corpus.reading():
        pages = corpus.pages.open().to_table(filter=one_of("key", keys))
        images = []
        if "image" in space.channels:
            by_key = images_at(corpus.images.open(), keys)
            pages = pages.filter([key in by_key for key in pages["key"].to_pylist()])  # unless removed meanwhile
            images = [by_key[key] for key in pages["key"].to_pylist()]
    return Batch(pages, Counter(pages["serial"].to_pylist()), pictures=pictures_for(space, images))
