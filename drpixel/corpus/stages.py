"""The ingest pipeline's work on one task: read, render, take the text, write the images."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
from lance.fragment import FragmentMetadata
from PIL.Image import Image

from drpixel.config import Settings
from drpixel.corpus.ocr import read_lines
from drpixel.corpus.page import Block
from drpixel.corpus.records import Broken, Channel, Drawn, Space, Trouble
from drpixel.corpus.sandbox import thread_tools
from drpixel.corpus.sources import require_unchanged
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import image_rows, page_rows
from drpixel.corpus.text import is_garbled
from drpixel.models.pictures import decode, fit
from drpixel.runtime.pipeline import Progress
from drpixel.storage import is_remote


@dataclass(frozen=True)
class Part:
    """A run of one document's pages."""

    source: str
    stamp: str
    serial: int
    pages: range


@dataclass
class Batch:
    """The rows of one task, on their way to the driver. Images go straight to storage."""

    pages: pa.Table
    handled: dict[int, int] = field(default_factory=dict)  # pages of each serial, those that failed included
    fragments: list[FragmentMetadata] = field(default_factory=list)
    pictures: list[Image] = field(default_factory=list)  # for the encoder, one for each row of `pages`
    vectors: dict[Channel, pa.Table] = field(default_factory=dict)
    whole: bool = False  # embed each text as it is, not as passages
    titles: dict[int, str] = field(default_factory=dict)
    troubles: dict[int, Trouble] = field(default_factory=dict)


def packed[Item](work: Iterable[tuple[Item, int, int]], size: int) -> Iterator[list[tuple[Item, int, int]]]:
    """Tasks of like cost: short documents share one, and long ones are spread over several.

    A document comes with its number of pages and the cost of one, and leaves with the start and end of a slice.
    """
    task, room = [], size
    for document, pages, cost in work:
        first = 0
        while first < pages:
            end = min(pages, first + math.ceil(room / cost))
            task.append((document, first, end))
            first, room = end, room - (end - first) * cost
            if room <= 0:
                yield task
                task, room = [], size
    if task:
        yield task


def counting(total: int, on_progress: Progress | None) -> Callable[[Batch], None]:
    done = 0

    def count(batch: Batch | None) -> None:
        nonlocal done
        done += sum(batch.handled.values()) if batch else 0
        if on_progress:
            on_progress(done, total)

    count(None)
    return count


def render_task(corpus: Corpus, settings: Settings, space: Space | None, parts: Sequence[Part]) -> Batch:
    batch = Batch(page_rows([], [], []), Counter(part.serial for part in parts for _ in part.pages))
    keys, serials, images, blocks = [], [], [], []
    for part in parts:
        try:
            drawn = _draw(part, settings)
            blocks += [_text(page) if settings.render.ocr else page.blocks for page in drawn]
        except (Broken, OSError) as error:
            batch.troubles[part.serial] = Trouble.of(error)
            continue
        if part.pages.start == 1:
            batch.titles[part.serial] = drawn[0].title
        keys += [part.serial + page for page in part.pages]
        serials += [part.serial] * len(drawn)
        images += [page.image for page in drawn]
    batch.pages = page_rows(keys, serials, blocks)
    with corpus.writing():
        batch.fragments = corpus.images.write(image_rows(keys, serials, images))
    batch.pictures = pictures_for(space, images)
    return batch


def pictures_for(space: Space | None, images: Sequence[bytes]) -> list[Image]:
    """Decoded and shrunk here, on one of many CPUs, so that a GPU does not wait for it."""
    if space is None or "image" not in space.channels:
        return []
    return [fit(decode(image), space.embedder["max_pixels"]) for image in images]


def _draw(part: Part, settings: Settings) -> list[Drawn]:
    fetch, renderer = thread_tools(settings.ingest.page_seconds)
    drawn = renderer.draw(fetch(part.source, part.stamp), part.pages, settings.render)
    if not is_remote(part.source):
        require_unchanged(part.source, part.stamp)
    return drawn


def _text(page: Drawn) -> tuple[Block, ...]:
    if not page.needs_ocr:
        return page.blocks
    usable = tuple(block for block in page.blocks if not is_garbled(block.text))
    return max(usable, read_lines(page.image), key=lambda blocks: sum(len(block.text) for block in blocks))
