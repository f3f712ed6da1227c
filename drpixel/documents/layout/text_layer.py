"""Guesses a page's passages, tables and figures from its stored text blocks alone."""

import io
import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from PIL import Image

from drpixel.documents.layout.boxes import enclosing, padded, same_column, share_within
from drpixel.documents.page import Block, Box, Page, Region, RegionKind

_CAPTION = re.compile(r"(fig(ure|\.)?|tab(le|\.)|chart|exhibit)\s*[A-Z]?\d[\d.]*\s*([:.|—–-]|(?-i:[A-Z]))", re.I)
_padded = partial(padded, margin=0.01)
_HALVES: tuple[Box, ...] = ((0, 0, 1, 0.55), (0, 0.45, 1, 1))
_MARGIN = 0.01
_TALLEST = 0.45
_MOST_ANCHORS = 300


def readable_regions(page: Page) -> Iterator[Region]:
    """Finds overlapping regions that can each be read alone, as they include captions or neighbouring text."""
    for box, kind in _boxes(page):
        yield Region(kind, box, text_in(page, box))


def text_in(page: Page, box: Box) -> str:
    return "\n".join(block.text for block in page.blocks if share_within(block.box, box) > 0.5)


def _boxes(page: Page) -> Iterator[tuple[Box, RegionKind]]:
    blocks = [block for block in page.blocks if block.box[0] < block.box[2] and block.box[1] < block.box[3]]
    if not blocks:
        yield from ((half, "figure") for half in _HALVES)
        return
    # Short blocks are mostly cells and labels, which come with their caption; but a form may have no others.
    anchors = [block for block in blocks if len(block.text) > 40 or _CAPTION.match(block.text)]
    for block in (anchors if len(anchors) > 2 else blocks)[:_MOST_ANCHORS]:
        if _CAPTION.match(block.text):
            is_table = block.text[:3].lower() == "tab"
            yield _padded(_captioned(block, blocks, is_table)), "table" if is_table else "figure"
        else:
            yield _padded(_surroundings(block, blocks)), "text"
    if not any(_CAPTION.match(block.text) for block in anchors) and (box := _drawing(page.image, blocks)):
        yield _padded(box), "figure"


def _drawing(png: bytes, blocks: Sequence[Block]) -> Box | None:
    """The box around ink that is not text, such as a chart or a ruled table, and the lines above and below it."""
    grey = np.asarray(Image.open(io.BytesIO(png)).convert("L").resize((200, 200), Image.Resampling.BOX))
    ink = abs(grey - np.median(grey)) > 20
    for block in blocks:
        x0, y0, x1, y1 = (round(edge * 200) for edge in _padded(block.box))
        ink[y0:y1, x0:x1] = False
    rows, columns = np.nonzero(ink)
    if len(rows) < 150 or np.ptp(rows) < 12:
        return None
    left, top, right, bottom = (float(edge) / 200 for edge in (columns.min(), rows.min(), columns.max(), rows.max()))
    near = [block.box for block in blocks if top - 0.08 < block.box[3] and block.box[1] < bottom + 0.05]
    return enclosing([(left, top, right, bottom), *near])


def _captioned(caption: Block, blocks: Sequence[Block], is_table: bool) -> Box:
    """The box of a caption and its figure or table: all that lies between the prose above and the prose below."""
    left, top, right, bottom = caption.box
    column = _column(caption, blocks)
    walls = [block.box for block in column if block is not caption and (_is_prose(block) or _CAPTION.match(block.text))]
    above = max([0.03, top - _TALLEST, *(box[3] + _MARGIN for box in walls if box[3] <= top + _MARGIN)])
    below = min([0.97, bottom + _TALLEST, *(box[1] - _MARGIN for box in walls if box[1] >= bottom - _MARGIN)])
    inside = [block.box for block in column if above - _MARGIN <= block.box[1] and block.box[3] <= below + _MARGIN]
    if is_table:  # tables are text, so they end where their blocks do; a picture has none
        above, below = min([top, *(box[1] for box in inside)]), max([bottom, *(box[3] for box in inside)])
    elif top - above > 0.08:  # a figure's caption is usually under it
        below = bottom
    beside = inside if is_table else [*inside, *walls]
    edges = [edge for box in beside if box[2] - box[0] < 2 * (right - left) or box in inside for edge in box[::2]]
    return min([left, *edges]), min(top, above), max([right, *edges]), max(bottom, below)


def _surroundings(anchor: Block, blocks: Sequence[Block]) -> Box:
    """The box of a block and its nearest neighbours, grown until it is no thin strip for the model to stretch."""
    left, top, right, bottom = anchor.box
    middle = (top + bottom) / 2
    for block in sorted(_column(anchor, blocks), key=lambda block: max(block.box[1] - middle, middle - block.box[3])):
        if bottom - top >= max(0.1, 0.2 * (right - left)):
            break
        x0, y0, x1, y1 = block.box
        if max(bottom, y1) - min(top, y0) <= 0.25 and x1 - x0 < max(0.5, 1.5 * (right - left)):
            left, top, right, bottom = min(left, x0), min(top, y0), max(right, x1), max(bottom, y1)
    lack = max(0, 0.2 * (right - left) - (bottom - top)) / 2
    return left, top - lack, right, bottom + lack


def _column(anchor: Block, blocks: Sequence[Block]) -> list[Block]:
    return [block for block in blocks if same_column(block.box, anchor.box)]


def _is_prose(block: Block) -> bool:
    words = block.text.split()
    return len(words) >= 15 and sum(word.isalpha() and word.islower() for word in words) > 0.45 * len(words)
