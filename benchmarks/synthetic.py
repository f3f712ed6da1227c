"""A corpus of clustered synthetic page vectors, written through the same commits and upkeep as real pages.

A page is a blend of its topic, its document and a part of its own. A query is a page under noise. All of these
are drawn with a variance that falls as i ** -decay over the dimensions: the faster it falls, the more topics overlap,
and the more of any index a search must read.
"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from drpixel.config import Settings, load_settings
from drpixel.corpus.batch import Batch
from drpixel.corpus.catalog import State
from drpixel.corpus.records import IngestReport, VectorSpace
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import image_rows, new_serials, page_rows, vector_rows
from drpixel.corpus.upkeep import tidy
from drpixel.corpus.writer import NewDocument, Writer
from drpixel.documents.files import File
from drpixel.documents.png import encode_png
from drpixel.index import create_indexes, extend_indexes

DIMENSION = 4096
DOCUMENT_PAGES = 11
_TOPICS = 2000
_WAVE = 2000 * DOCUMENT_PAGES
DECAYS = {"distinct": 0.5, "overlapping": 1.0}


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]


def _draw(random: np.random.Generator, count: int, topics: str) -> NDArray[np.float32]:
    spread = np.arange(1, DIMENSION + 1, dtype=np.float32) ** (-DECAYS[topics] / 2)
    return _unit(random.standard_normal((count, DIMENSION), np.float32) * spread)


def vectors(pages: int, topics: str = "overlapping") -> Iterator[NDArray[np.float16]]:
    """Every page's vector, in order and in waves. The same on each call."""
    random = np.random.default_rng(0)
    centres = _draw(random, _TOPICS, topics)
    for start in range(0, pages, _WAVE):
        count = _WAVE // DOCUMENT_PAGES
        documents = 0.5 * centres[random.integers(_TOPICS, size=count)] + 0.55 * _draw(random, count, topics)
        wave = np.repeat(documents, DOCUMENT_PAGES, axis=0) + 0.67 * _draw(random, _WAVE, topics)
        yield _unit(wave[: pages - start]).astype(np.float16)


def queries_near(pages: NDArray[np.float16], topics: str = "overlapping") -> NDArray[np.float32]:
    """One for each page, at a cosine of about 0.64 from it."""
    return _unit(pages.astype(np.float32) + 1.2 * _draw(np.random.default_rng(1), len(pages), topics))


def row_of(doc: str, page: int) -> int:
    return int(doc) * DOCUMENT_PAGES + page - 1


def settings() -> Settings:
    return load_settings(["paper"])


def build_corpus(
    folder: Path, pages: int, images: Mapping[int, bytes] | None = None, topics: str = "overlapping"
) -> Corpus:
    """`images` gives the PNG of some rows; the others get a blank one. The embedder is named but never loaded."""
    paper, blank = settings(), encode_png(np.full((64, 64, 3), 255, np.uint8))
    assert paper.embedder
    space = VectorSpace("synthetic", asdict(paper.embedder), DIMENSION, ["image"], [], {"image": 1.0})
    corpus = Corpus(folder)
    corpus.create(State(paper.profile, asdict(paper.render), space), create_indexes)
    writer, fresh, start = Writer(corpus, space, IngestReport()), new_serials(()), 0
    for wave in vectors(pages, topics):
        rows = np.arange(start, start + len(wave))
        docs, lengths = np.unique(rows // DOCUMENT_PAGES, return_counts=True)
        arrivals = [
            NewDocument([File(f"synthetic://{doc}", "", str(doc))], str(doc), length, next(fresh))
            for doc, length in zip(docs.tolist(), lengths.tolist(), strict=True)
        ]
        serials = np.repeat([arrival.serial for arrival in arrivals], lengths)
        keys = serials + rows % DOCUMENT_PAGES + 1
        pictures = [(images or {}).get(row, blank) for row in rows.tolist()]
        batch = Batch(
            page_rows(keys, serials, [()] * len(rows)),
            {arrival.serial: arrival.pages for arrival in arrivals},
            corpus.images.write(image_rows(keys, serials, pictures)),
            vectors={"image": vector_rows(keys, serials, wave)},
        )
        writer.expect(arrivals)
        writer.commit([batch])
        start += len(wave)
    tidy(corpus, extend_indexes)
    return corpus
