"""PyMuPDF's layout analysis of a page. It reads the document, so it runs in the sandbox: see sandbox.py."""

import math
import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any

import pymupdf

from drpixel.documents.page import Block, Region, RegionKind
from drpixel.documents.text import clean

_KINDS: dict[str, RegionKind] = {"table": "table", "picture": "figure", "formula": "equation"}
_LEAST_FIGURE = 0.004  # of the page; anything smaller is an icon or a logo
_FACSIMILE_WIDTH = 612  # points


def analyse(pdf: Any, number: int) -> tuple[Region, ...]:
    """The regions of one page, in reading order."""
    [page] = _parser()(pdf, pages=[number - 1], force_text=True, use_ocr=False).pages
    regions = []
    for found in page.boxes:
        edges = (found.x0 / page.width, found.y0 / page.height, found.x1 / page.width, found.y1 / page.height)
        left, top, right, bottom = (round(min(1.0, max(0.0, edge)), 4) for edge in edges)
        kind, area = _KINDS.get(found.boxclass, "text"), (right - left) * (bottom - top)
        if kind == "figure" and area < _LEAST_FIGURE:
            kind = "text"
        text = _text(found)
        if area > 0 and (text or kind in ("figure", "equation")):
            regions.append(Region(kind, (left, top, right, bottom), text, found.boxclass))
    return tuple(regions)


def facsimile(png: bytes, blocks: Sequence[Block]) -> bytes:
    """A one-page PDF of an image with its text laid over it unseen, as the analysis needs a text layer."""
    image, font = pymupdf.Pixmap(png), pymupdf.Font("helv")
    with pymupdf.open() as pdf:
        page = pdf.new_page(width=_FACSIMILE_WIDTH, height=max(3, _FACSIMILE_WIDTH * image.height / image.width))
        page.insert_image(page.rect, pixmap=image, keep_proportion=False)
        writer = pymupdf.TextWriter(page.rect)
        for block in blocks:
            box = pymupdf.Rect(block.box) * pymupdf.Matrix(page.rect.width, page.rect.height)
            if box.height > 5 * box.width:  # it runs sideways, and the analysis reads only upright text
                continue
            length = font.text_length(block.text, 1) or 1
            rows = max(1, round(math.sqrt(box.height * length / 1.2 / max(1, box.width))))
            line_length = math.ceil(len(block.text) / rows) + 8 * (rows > 1)
            lines = textwrap.wrap(block.text, line_length, break_long_words=False) or [""]
            step = box.height / len(lines)
            size = min(step / 1.1, box.width / max(1, *(font.text_length(line, 1) for line in lines)))
            for row, line in enumerate(lines):
                writer.append((box.x0, box.y0 + (row + 0.75) * step), line, font, max(1, size))
        writer.write_text(page, render_mode=3)
        return pdf.tobytes()


def _text(found: Any) -> str:
    if found.table:
        rows = ([clean(cell or "") for cell in row] for row in found.table["extract"] or ())
        return "\n".join(" | ".join(row) for row in rows if any(row))
    lines = (" ".join(span["text"].strip() for span in line["spans"]) for line in found.textlines or ())
    return clean("\n".join(lines))


@cache
def _parser() -> Any:
    """Loads the layout parser, limited to one thread. Its models would take every core, and offer no setting."""
    import onnxruntime
    from pymupdf4llm.helpers.document_layout import parse_document

    class OneThread(onnxruntime.SessionOptions):
        def __init__(self) -> None:
            super().__init__()
            self.intra_op_num_threads = 1

    onnxruntime.SessionOptions = OneThread
    return parse_document
