"""What the baselines search instead of pages: chunks of parsed text, and cropped figures.

Either is a unit. Like a page, it belongs to its document's serial, so it is never shown once that version has gone.
"""

import hashlib
import logging
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Literal

import pyarrow as pa
from PIL.Image import Image

from drpixel.config import Settings
from drpixel.config.corpus import EmbedderSettings
from drpixel.corpus.batch import Batch, counting
from drpixel.corpus.records import Channel, VectorSpace
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import KEY_FIELDS, MAX_PAGES, images_at, serial_of, vector_schema
from drpixel.documents.layout.boxes import padded
from drpixel.documents.layout.captions import caption_of
from drpixel.documents.page import Box, Region
from drpixel.documents.text import UNSPACED
from drpixel.errors import DrpixelError
from drpixel.index import create_indexes, extend_indexes
from drpixel.index.embedding import describe, plan
from drpixel.index.regions import analyse_corpus, layout_table, regions_of, unanalysed
from drpixel.models.encoders import is_light
from drpixel.models.images import crop, decode, fit
from drpixel.runtime.cluster import cluster
from drpixel.runtime.lance_table import Table, header, versioned
from drpixel.runtime.pipeline import Progress, resumable_map

Kind = Literal["text", "figure"]
KINDS: tuple[Kind, ...] = ("text", "figure")

# A unit's key is its document's serial plus its place in that document, from 0.
_FIELDS = [
    *KEY_FIELDS,
    pa.field("page", pa.int32()),
    pa.field("text", pa.string()),  # of a figure: its caption, and the words printed in it
    pa.field("box", pa.list_(pa.float64())),  # of a figure
]
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]{{1,100}}")
_MARGIN = 0.006  # of the page, around a figure, whose outermost labels the analysis tends to graze

log = logging.getLogger(__name__)


def chunks(text: str, most_words: int) -> list[str]:
    """Splits text into the fewest chunks of at most `most_words`, of even length so that none is a stub."""
    starts = [word.start() for word in _WORD.finditer(text)]
    count = math.ceil(len(starts) / most_words)
    cuts = [starts[number * len(starts) // count] for number in range(count)]
    return [text[start:end].strip() for start, end in zip(cuts, [*cuts[1:], None], strict=False)]


class Units:
    """The tables of one kind of unit, chunks or figures. Each encoder and chunk length has its own."""

    def __init__(self, snapshot: Snapshot, kind: Kind, settings: Settings) -> None:
        self.corpus, self.kind, self.chunk_words = snapshot.corpus, kind, settings.baselines.chunk_words
        self.embedder = settings.baselines.text_embedder if kind == "text" else None
        encoder = replace(self.embedder, batch_size=1) if self.embedder else snapshot.space and snapshot.space.name
        digest = hashlib.sha256(repr((encoder, kind == "text" and self.chunk_words)).encode()).hexdigest()
        self.rows = Table(f"{self.corpus.uri}/derived/{kind}-{digest[:12]}.lance")
        self.vectors = Table(f"{self.corpus.uri}/derived/{kind}-{digest[:12]}-vectors.lance")

    def space(self) -> VectorSpace | None:
        stored = header(self.rows.open())["space"]
        return stored and VectorSpace(**stored)

    def missing(self, snapshot: Snapshot) -> set[int]:
        """The serials of the documents that have yet to be analysed or indexed."""
        with self.corpus.reading():
            filled = layout_table(self.corpus).open().to_table(["serial"], filter=f"has_{self.kind}")["serial"]
            indexed = self.rows.open().to_table(["serial"])["serial"]
        waiting = (set(filled.unique().to_pylist()) & snapshot.rows.keys()) - set(indexed.unique().to_pylist())
        return waiting | set(map(serial_of, unanalysed(snapshot, snapshot.rows)))


def build_units(
    corpus: Corpus, settings: Settings, kinds: Sequence[Kind] = KINDS, on_progress: Progress | None = None
) -> dict[Kind, int]:
    """Indexes new documents' chunks and figures, and returns the total of each. Starts Ray only if there is work."""
    snapshot = Snapshot(corpus)
    with corpus.reading():
        every = [Units(snapshot, kind, settings) for kind in kinds]
        wanted = [units for units in every if not units.rows.exists() or units.missing(snapshot)]
    if wanted:
        with cluster():
            analyse_corpus(snapshot, settings, on_progress=on_progress)
            for units in wanted:
                _create_tables(units, snapshot.space)
                _index_missing(units, snapshot, settings, on_progress)
    with corpus.reading():
        return {units.kind: units.rows.open().count_rows() for units in every}


def _create_tables(units: Units, pages_space: VectorSpace | None) -> None:
    if units.rows.exists():
        return
    space = describe(replace(units.embedder, embeds="text")) if units.embedder else pages_space
    if space:
        channel: Channel = "image" if units.kind == "figure" and "image" in space.channels else "text"
        space = replace(space, channels=[channel], skill={channel: space.skill.get(channel, max(space.skill.values()))})
    with units.corpus.writing():
        if space:
            units.vectors.create(vector_schema(space.dimension))
        units.rows.create(versioned(_FIELDS, space=space and asdict(space)))


def _index_missing(units: Units, snapshot: Snapshot, settings: Settings, on_progress: Progress | None) -> None:
    with units.corpus.writing():
        space = units.space()
        tables = [units.vectors, units.rows] if space else [units.rows]
        for table in tables:
            create_indexes(table)
    serials = sorted(units.missing(snapshot))
    log.info("Indexing the %s of %d documents.", "chunks" if units.kind == "text" else "figures", len(serials))
    embedder = EmbedderSettings(**space.embedder) if space else None
    stages, _ = plan(partial(_prepare, units, space), space, replace(settings, embedder=embedder))

    def commit(batches: list[Batch]) -> None:
        """Stores vectors, then rows. A document's rows mark it as done, so they come last and all at once."""
        if any(batch.troubles for batch in batches):
            raise DrpixelError("The encoder gave a chunk or a figure a vector that is not finite; choose another.")
        with units.corpus.writing():
            units.vectors.add([vectors for batch in batches for vectors in batch.vectors.values()])
            units.rows.add([batch.pages.cast(units.rows.open().schema) for batch in batches])

    count = counting(len(serials), on_progress)
    resumable_map(serials, stages, commit=commit, wave_seconds=settings.ingest.commit_seconds, on_result=count)
    with units.corpus.writing():
        for table in tables:
            extend_indexes(table)


def _prepare(units: Units, space: VectorSpace | None, serial: int) -> Batch:
    found = [
        {"page": page, **unit}
        for page, regions in regions_of(units.corpus, serial).items()
        for unit in (_chunks_on(regions, units.chunk_words) if units.kind == "text" else _figures_on(regions))
    ]
    if len(found) > MAX_PAGES:
        raise DrpixelError(f"A document has {len(found)} chunks or figures, and the limit is {MAX_PAGES}; split it.")
    rows = [{"key": serial + place, "serial": serial, **unit} for place, unit in enumerate(found)]
    batch = Batch(pa.Table.from_pylist(rows, pa.schema(_FIELDS)), {serial: 1})
    if space:
        batch.whole = not is_light(EmbedderSettings(**space.embedder))  # a small encoder would read only the start
    if space and "image" in space.channels:
        figures = (_crop_figure(units.corpus, serial + row["page"], row["box"]) for row in rows)
        batch.pictures = [fit(figure, space.embedder["max_pixels"]) for figure in figures]
    return batch


def _chunks_on(regions: Sequence[Region], most_words: int) -> Iterator[dict[str, Any]]:
    """The chunks of one page. A chunk never runs over to the next page, so that it can cite one."""
    text = "\n".join(region.text for region in regions if region.text)
    return ({"text": chunk} for chunk in chunks(text, most_words))


def _figures_on(regions: Sequence[Region]) -> Iterator[dict[str, Any]]:
    for region in regions:
        if region.kind == "figure":
            box = padded(region.box, _MARGIN)
            yield {"text": f"{caption_of(region, regions)}\n{region.text}".strip(), "box": box}


def _crop_figure(corpus: Corpus, key: int, box: Box) -> Image:
    with corpus.reading():
        image = images_at(corpus.images.open(), [key]).get(key)
    if not image:
        raise DrpixelError("A document was removed while its figures were being indexed; run this again.")
    return crop(decode(image), box)
