"""The table of each page's regions, and the job that fills it."""

import hashlib
import json
import logging
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from itertools import groupby

import pyarrow as pa

from drpixel.config import Settings
from drpixel.corpus.records import Document
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import KEY_FIELDS, blocks_of, images_at, keys_lacking, one_of, serial_of
from drpixel.documents.files import is_gone, stamp
from drpixel.documents.layout.boxes import share_within
from drpixel.documents.ocr import read_lines
from drpixel.documents.page import Block, Region
from drpixel.documents.records import BrokenFile
from drpixel.documents.sandbox import thread_tools
from drpixel.documents.text import is_garbled
from drpixel.errors import DrpixelError, first_line
from drpixel.index import create_indexes, extend_indexes
from drpixel.runtime.lance_table import Table, versioned
from drpixel.runtime.pipeline import Progress, Stage, resumable_map

# The last two spare a reader from parsing `regions` to learn whether a page gives a baseline anything.
LAYOUT = versioned(
    [
        *KEY_FIELDS,
        pa.field("regions", pa.string()),
        pa.field("has_text", pa.bool_()),
        pa.field("has_figure", pa.bool_()),
    ]
)

_TASK_PAGES = 16

log = logging.getLogger(__name__)


def layout_table(corpus: Corpus) -> Table:
    return Table(f"{corpus.uri}/derived/layout.lance")


def analyse_corpus(
    snapshot: Snapshot, settings: Settings, docs: Iterable[str] | None = None, on_progress: Progress | None = None
) -> None:
    """Finds the regions of the pages of `docs`, by default all, that have none yet."""
    corpus, table = snapshot.corpus, layout_table(snapshot.corpus)
    with corpus.writing():
        table.create(LAYOUT)
        create_indexes(table)
    keys = unanalysed(snapshot, snapshot.rows if docs is None else [snapshot.document(doc).serial for doc in docs])
    done = 0

    def commit(wave: list[pa.Table]) -> None:
        with corpus.writing():
            table.add(wave)

    def count(rows: pa.Table) -> None:
        nonlocal done
        done += rows.num_rows
        if on_progress:
            on_progress(done, len(keys))

    if keys:
        log.info("Analysing the layout of %d pages.", len(keys))
        stage = Stage(lambda: partial(_analyse_pages, corpus, settings))
        seconds = settings.ingest.commit_seconds
        resumable_map(_tasks(snapshot, keys), [stage], commit=commit, wave_seconds=seconds, on_result=count)
        with corpus.writing():
            extend_indexes(table)


def unanalysed(snapshot: Snapshot, serials: Iterable[int]) -> list[int]:
    """The keys of the pages whose layout has not been analysed yet, in order."""
    with snapshot.corpus.reading():
        return keys_lacking(snapshot.pages, serials, layout_table(snapshot.corpus).open()).tolist()


def regions_of(corpus: Corpus, serial: int) -> dict[int, list[Region]]:
    """The stored regions of one document, by page number, for the pages that have been analysed."""
    with corpus.reading():
        rows = layout_table(corpus).open().to_table(["key", "regions"], filter=one_of("serial", [serial]))
    return {
        row["key"] - serial: [Region(**found | {"box": tuple(found["box"])}) for found in json.loads(row["regions"])]
        for row in rows.sort_by("key").to_pylist()
    }


def _tasks(snapshot: Snapshot, keys: list[int]) -> Iterator[tuple[Document, list[int]]]:
    for serial, group in groupby(keys, serial_of):
        [document], own = snapshot.documents_at([snapshot.rows[serial]]), list(group)
        yield from ((document, own[start : start + _TASK_PAGES]) for start in range(0, len(own), _TASK_PAGES))


def _analyse_pages(corpus: Corpus, settings: Settings, task: tuple[Document, list[int]]) -> pa.Table:
    document, keys = task
    path = _source_path(document, settings)
    with corpus.reading():
        stored = corpus.pages.open().to_table(["key", "text", "boxes"], filter=one_of("key", keys)).to_pylist()
    rows = []
    for page in stored:
        key, blocks = page["key"], blocks_of(page["text"], page["boxes"])
        regions = path and _pdf_regions(path, key - document.serial, blocks, settings)
        regions = regions or _image_regions(corpus, key, blocks, settings)
        found = (any(region.text for region in regions), any(region.kind == "figure" for region in regions))
        values = (key, document.serial, json.dumps([asdict(region) for region in regions]), *found)
        rows.append(dict(zip(LAYOUT.names, values, strict=True)))
    return pa.Table.from_pylist(rows, LAYOUT)


def _source_path(document: Document, settings: Settings) -> str:
    """A local path to the bytes that the pages were rendered from; empty if those are no longer there."""
    if is_gone(document.source):
        return ""
    try:
        path = thread_tools(settings.ingest.page_seconds)[0](document.source, now := stamp(document.source))
        if now == document.stamp and not document.reason:
            return path
        with open(path, "rb") as file:
            return path if hashlib.file_digest(file, "sha256").hexdigest() == document.content else ""
    except PermissionError:  # that will not pass, and the stored images serve
        return ""
    except Exception as error:  # each object store's client has types of its own
        raise DrpixelError(f"{document.source} cannot be read for layout analysis: {first_line(error)}.") from error


def _pdf_regions(path: str, page: int, blocks: Sequence[Block], settings: Settings) -> tuple[Region, ...]:
    """A page's regions; none if the analysis fails or misses most of the text, as it does with text from OCR."""
    with suppress(BrokenFile, OSError):
        regions = thread_tools(settings.ingest.page_seconds)[1].layout(path, page)
        text = "".join(region.text for region in regions)
        if 2 * len(text) >= sum(len(block.text) for block in blocks) and not is_garbled(text):
            return regions + _uncovered_text(blocks, regions)
    return ()


def _uncovered_text(blocks: Sequence[Block], regions: Sequence[Region]) -> tuple[Region, ...]:
    """Makes a region of each block that lies outside `regions`, so that the baselines lose no text."""
    outside = (block for block in blocks if not any(share_within(block.box, region.box) for region in regions))
    return tuple(Region("text", block.box, block.text) for block in outside)


def _image_regions(corpus: Corpus, key: int, blocks: Sequence[Block], settings: Settings) -> tuple[Region, ...]:
    from drpixel.documents.layout.model import facsimile

    with corpus.reading():
        image = images_at(corpus.images.open(), [key]).get(key)
    if not image:  # removed meanwhile
        return ()
    blocks = blocks or (read_lines(image) if settings.render.ocr else ())
    with tempfile.NamedTemporaryFile() as file:
        file.write(facsimile(image, blocks))
        file.flush()
        regions = _pdf_regions(file.name, 1, blocks, settings)
    return regions or _uncovered_text(blocks, ())
