"""Draws the pages of a PDF as a viewer would."""

import mmap
import re
from typing import Any

import numpy as np
import pymupdf

from drpixel.config.corpus import RenderSettings
from drpixel.documents.ink import has_ink
from drpixel.documents.layout.model import analyse
from drpixel.documents.page import Block, Box, Region
from drpixel.documents.png import Pixels, encode_png
from drpixel.documents.records import BrokenFile, Outline, RenderedPage
from drpixel.documents.text import clean, is_garbled
from drpixel.models.images import scale_within

_MAX_ZOOM = 600 / 72
_TEXT_FLAGS = pymupdf.TEXT_MEDIABOX_CLIP
_REFERENCES = re.compile(r"^\s*(?:[\dIVX]+\.?\s+)?(?:References|REFERENCES|Bibliography|BIBLIOGRAPHY)\s*$", re.M)
_NO_TITLE = re.compile(r"^(untitled|microsoft |slide \d|powerpoint )|\.\w{3,4}$|^\S*$", re.I)


class Pdf:
    def __init__(self, path: str) -> None:
        with open(path, "rb") as file:
            head = file.read(1024)
        if b"%PDF" not in head and re.search(rb"<!doctype html|<html|<head|<body", head, re.I):
            raise BrokenFile("it is an HTML page, not a PDF; download it again")
        try:
            self._pdf = pymupdf.open(path, filetype="pdf")
        except pymupdf.FileDataError:
            self._pdf = None
        if (self._pdf is None or self._pdf.is_repaired) and _is_cut_short(path):
            raise BrokenFile("the PDF is truncated; download it again")
        if self._pdf is None or not self._pdf.is_pdf:
            raise BrokenFile("it is not a PDF, or is damaged beyond repair")
        if self._pdf.needs_pass:
            raise BrokenFile("it is locked with a password; save a copy without one")
        if self._pdf.page_count == 0:
            raise BrokenFile("the PDF has no pages")

    def outline(self, settings: RenderSettings) -> Outline:
        pages = self._pdf.page_count
        if settings.stop_at_references:
            headings = (page.number + 1 for page in self._pdf if _REFERENCES.search(page.get_text()))
            pages = next(headings, pages)
        scanned = not self._pdf.get_page_fonts(pages // 2)
        dynamic_form = self._pdf.xref_get_key(self._pdf.pdf_catalog(), "NeedsRendering")[1] == "true"
        return Outline(pages, scanned, dynamic_form)

    def draw(self, number: int, settings: RenderSettings) -> RenderedPage:
        page = self._pdf[number - 1]
        drawing = page.get_displaylist()  # interpreted once, for both pixels and text
        width, height = drawing.rect.width, drawing.rect.height
        scale = scale_within(width, height, settings.dpi / 72, settings.max_pixels)
        pixmap = drawing.get_pixmap(pymupdf.Matrix(scale, scale))
        pixels = _pixels(pixmap)
        layer = pymupdf.TextPage(drawing.get_textpage(_TEXT_FLAGS))
        blocks = tuple(
            Block(text, (max(0, x0 / width), max(0, y0 / height), min(1, x1 / width), min(1, y1 / height)))
            for x0, y0, x1, y1, raw, *_ in layer.extractBLOCKS()
            if (text := clean(raw))
        )
        title = self._title(layer) if number == 1 else ""
        return RenderedPage(encode_png(pixels), blocks, _needs_ocr(page, pixels, blocks), title)

    def region(self, number: int, box: Box, max_pixels: int) -> bytes:
        page = self._pdf[number - 1]
        clip = pymupdf.Rect(box) * pymupdf.Matrix(page.rect.width, page.rect.height)
        scale = scale_within(clip.width, clip.height, _MAX_ZOOM, max_pixels)
        pixmap = page.get_pixmap(matrix=pymupdf.Matrix(scale, scale), clip=clip)
        return encode_png(_pixels(pixmap))

    def layout(self, number: int) -> tuple[Region, ...]:
        return analyse(self._pdf, number)

    def _title(self, first_page: Any) -> str:
        """The declared title if it is a real one, else the largest upright print on the first page."""
        declared = clean((self._pdf.metadata or {}).get("title") or "")
        if not _NO_TITLE.search(declared):
            return declared[:300]
        lines = [
            (round(max(span["size"] for span in line["spans"])), "".join(span["text"] for span in line["spans"]))
            for block in first_page.extractDICT()["blocks"]
            for line in block.get("lines", ())
            if line["spans"] and line["dir"][0] > 0.99
        ]
        largest = max((size for size, text in lines if len(text.strip()) > 3), default=0)
        title = clean("\n".join(text for size, text in lines if size == largest))
        return title if len(title) <= 300 and not is_garbled(title) else ""


def _pixels(pixmap: Any) -> Pixels:
    """The pixmap's pixels as an array. It is a view, valid only while `pixmap` lives."""
    return np.frombuffer(pixmap.samples_mv, np.uint8).reshape(pixmap.height, pixmap.width, 3)


def _is_cut_short(path: str) -> bool:
    """Whether the file was cut short. MuPDF opens such a file without an error, with pages blank or missing."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = data.rfind(b"%%EOF")
        return data.find(b"%PDF", 0, 1024) >= 0 and (end < 0 or data.find(b" obj", end) >= 0)


def _needs_ocr(page: Any, pixels: Pixels, blocks: tuple[Block, ...]) -> bool:
    text = "".join(block.text for block in blocks)
    if is_garbled(text):
        return True
    if len(text) > 300:
        return False
    if len(text) > 20:  # a scan whose only text is a stamp, such as "Downloaded from ..."
        covered = sum(pymupdf.Rect(image["bbox"]).get_area() for image in page.get_image_info())
        if covered < 0.6 * page.rect.get_area():
            return False
    return has_ink(pixels, blocks)
