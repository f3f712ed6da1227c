"""Typesets a paper from papers.yaml as a PDF."""

import io
from html import escape
from typing import Any

import numpy as np
import pymupdf
from PIL import Image, ImageFilter

from drpixel.examples.charts import draw_chart

_LEFT, _TOP, _RIGHT, _BOTTOM = 84, 72, 528, 730
_CSS = """
body, p, h1, h2 { font-family: serif; font-size: 11pt; margin: 0; }
p { text-align: justify; line-height: 1.3; }
h1 { font-size: 18pt; text-align: center; }
h2 { font-size: 13pt; }
.centre { text-align: center; font-size: 10pt; }
"""


def typeset(paper: dict[str, Any]) -> bytes:
    document = pymupdf.open()
    for number, blocks in enumerate(paper["pages"], 1):
        page = document.new_page(width=612, height=792)
        top: float = _TOP
        if number == 1:
            top = _html(page, top, f"<h1>{escape(paper['title'])}</h1>")
            top = _centred(page, top, f"{paper['venue']}. An invented paper: its data are not real.") + 14
        for block in blocks:
            top = _block(page, top, block)
        _centred(page, _BOTTOM + 10, str(number))
        if number in paper.get("scanned", ()):
            scan = _scan(page)
            document.delete_page(-1)
            document.new_page(width=612, height=792).insert_image((0, 0, 612, 792), stream=scan)
    document.set_metadata({"title": paper["title"]})
    return document.tobytes(garbage=4, deflate=True, no_new_id=True)


def _block(page: pymupdf.Page, top: float, block: dict[str, Any]) -> float:
    """Draws a heading, table, chart or paragraph at `top`, and returns where the next block starts."""
    if "heading" in block:
        return _html(page, top + 6, f"<h2>{escape(block['heading'])}</h2>")
    if "table" in block:
        return _table(page, _centred(page, top + 8, block["caption"]), block["table"]) + 18
    if "chart" in block:
        page.insert_image((_LEFT, top + 6, _RIGHT, top + 226), stream=draw_chart(block["chart"]))
        return _centred(page, top + 232, block["caption"]) + 8
    return _html(page, top, f"<p>{escape(block['text'])}</p>")


def _centred(page: pymupdf.Page, top: float, text: str) -> float:
    return _html(page, top, f'<p class="centre">{escape(text)}</p>')


def _html(page: pymupdf.Page, top: float, html: str) -> float:
    spare, _ = page.insert_htmlbox((_LEFT, top, _RIGHT, page.rect.height), html, css=_CSS)
    return page.rect.height - spare + 9


def _table(page: pymupdf.Page, top: float, rows: list[list[str]]) -> float:
    left, width, height = _LEFT + 12, (_RIGHT - _LEFT - 24) / len(rows[0]), 18
    for index, row in enumerate(rows):
        for column, cell in enumerate(row):
            text = escape(cell) if index else f"<b>{escape(cell)}</b>"
            corner = pymupdf.Point(left + column * width, top + index * height + 2)
            html = f'<p class="centre">{text}</p>'
            page.insert_htmlbox(pymupdf.Rect(corner, corner + pymupdf.Point(width, height)), html, css=_CSS)
    for line in (0, 1, len(rows)):
        page.draw_line((left, top + line * height), (_RIGHT - 12, top + line * height), width=0.7)
    return top + len(rows) * height


def _scan(page: pymupdf.Page) -> bytes:
    """Renders the page as a JPEG that looks scanned: grey, soft, speckled and a little askew."""
    image = page.get_pixmap(dpi=150, colorspace=pymupdf.csGRAY).pil_image()
    image = image.rotate(0.6, Image.Resampling.BICUBIC, fillcolor=255).filter(ImageFilter.GaussianBlur(0.5))
    grain = np.random.default_rng(0).normal(0, 4, (image.height, image.width))
    file = io.BytesIO()
    Image.fromarray((np.asarray(image) * 0.88 + 16 + grain).clip(0, 255).astype(np.uint8)).save(file, "JPEG")
    return file.getvalue()
