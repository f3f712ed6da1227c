"""The ingest pipeline's work on one task: read, render, take the text, write the images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from PIL.Image import Image

from drpixel.config import Settings
from drpixel.corpus.batch import Batch
from drpixel.corpus.records import VectorSpace
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import image_rows, page_rows
from drpixel.documents.files import require_unchanged
from drpixel.documents.ocr import read_lines
from drpixel.documents.page import Block
from drpixel.documents.records import BrokenFile, FailureCause, RenderedPage
from drpixel.documents.sandbox import thread_tools
from drpixel.documents.text import is_garbled
from drpixel.models.images import decode, fit
from drpixel.storage import is_remote, patiently


@dataclass(frozen=True)
class Part:
    """A run of one document's pages."""

    source: str
    stamp: str
    serial: int
    pages: range


@patiently()
def render_task(corpus: Corpus, settings: Settings, space: VectorSpace | None, parts: Sequence[Part]) -> Batch:
    batch = Batch(page_rows([], [], []), Counter(part.serial for part in parts for _ in part.pages))
    keys, serials, images, blocks = [], [], [], []
    for part in parts:
        try:
            drawn = _draw(part, settings)
            blocks += [_text(page) if settings.render.ocr else page.blocks for page in drawn]
        except (BrokenFile, OSError) as error:
            batch.troubles[part.serial] = FailureCause.of(error)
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


def pictures_for(space: VectorSpace | None, images: Sequence[bytes]) -> list[Image]:
    """Decodes and shrinks page images for the encoder. It runs on the CPUs, so that a GPU does not wait for it."""
    if space is None or "image" not in space.channels:
        return []
    return [fit(decode(image), space.embedder["max_pixels"]) for image in images]


def _draw(part: Part, settings: Settings) -> list[RenderedPage]:
    fetch, renderer = thread_tools(settings.ingest.page_seconds)
    drawn = renderer.draw(fetch(part.source, part.stamp), part.pages, settings.render)
    if not is_remote(part.source):
        require_unchanged(part.source, part.stamp)
    return drawn


def _text(page: RenderedPage) -> tuple[Block, ...]:
    if not page.needs_ocr:
        return page.blocks
    usable = tuple(block for block in page.blocks if not is_garbled(block.text))
    return max(usable, read_lines(page.image), key=lambda blocks: sum(len(block.text) for block in blocks))
