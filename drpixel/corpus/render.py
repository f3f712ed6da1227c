"""Draws the pages of a PDF or a scan as a viewer would. Documents can hang or crash this: see sandbox.py."""

import mmap
import os
import re
from typing import Any

import numpy as np
import pymupdf
from PIL import Image

from drpixel.config.corpus import RenderSettings
from drpixel.corpus.layout import analyse
from drpixel.corpus.page import Block, Box, Region
from drpixel.corpus.png import Pixels, cut_png, encode_png
from drpixel.corpus.records import Broken, Drawn, Outline
from drpixel.corpus.text import clean, is_garbled
from drpixel.models.pictures import fit, scale_within, upright_rgb

_MAX_ZOOM = 600 / 72
_TEXT_FLAGS = pymupdf.TEXT_MEDIABOX_CLIP
_REFERENCES = re.compile(r"^\s*(?:[\dIVX]+\.?\s+)?(?:References|REFERENCES|Bibliography|BIBLIOGRAPHY)\s*$", re.M)
_NO_TITLE = re.compile(r"^(untitled|microsoft |slide \d|powerpoint )|\.\w{3,4}$|^\S*$", re.I)


def open_document(path: str) -> Pdf | Scan:
    """Goes by what the file holds, not by its name."""
    if os.path.getsize(path) == 0:
        raise Broken("the file is empty")
    with open(path, "rb") as file:
        head = file.read(1024)
    if head.startswith((b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return Scan(path)
    if b"%PDF" not in head and re.search(rb"<!doctype html|<html|<head|<body", head, re.I):
        raise Broken("it is an HTML page, not a PDF; download it again")
    return Pdf(path)


class Pdf:
    def __init__(self, path: str) -> None:
        try:
            self._pdf = pymupdf.open(path, filetype="pdf")
        except pymupdf.FileDataError:
            self._pdf = None
        if (self._pdf is None or self._pdf.is_repaired) and _is_cut_short(path):
            raise Broken("the PDF is truncated; download it again")
        if self._pdf is None or not self._pdf.is_pdf:
            raise Broken("it is not a PDF, or is damaged beyond repair")
        if self._pdf.needs_pass:
            raise Broken("it is locked with a password; save a copy without one")
        if self._pdf.page_count == 0:
            raise Broken("the PDF has no pages")

    def outline(self, settings: RenderSettings) -> Outline:
        pages = self._pdf.page_count
        if settings.stop_at_references:
            headings = (page.number + 1 for page in self._pdf if _REFERENCES.search(page.get_text()))
            pages = next(headings, pages)
        scanned = not self._pdf.get_page_fonts(pages // 2)
        dynamic_form = self._pdf.xref_get_key(self._pdf.pdf_catalog(), "NeedsRendering")[1] == "true"
        return Outline(pages, scanned, dynamic_form)

    def draw(self, number: int, settings: RenderSettings) -> Drawn:
        page = self._pdf[number - 1]
        drawing = page.get_displaylist()  # interpreted once, for both pixels and text
        area = drawing.rect
        scale = scale_within(area.width, area.height, settings.dpi / 72, settings.max_pixels)
        pixmap = drawing.get_pixmap(pymupdf.Matrix(scale, scale))
        pixels = _pixels(pixmap)
        layer = pymupdf.TextPage(drawing.get_textpage(_TEXT_FLAGS))
        width, height = area.width, area.height
        blocks = tuple(
            Block(text, (max(0, x0 / width), max(0, y0 / height), min(1, x1 / width), min(1, y1 / height)))
            for x0, y0, x1, y1, raw, *_ in layer.extractBLOCKS()
            if (text := clean(raw))
        )
        title = self._title(layer) if number == 1 else ""
        return Drawn(encode_png(pixels), blocks, _needs_ocr(page, pixels, blocks), title)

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
            (
                round(max(span["size"] for span in line["spans"])),
                "".join(span["text"] for span in line["spans"]),
            )
            for block in first_page.extractDICT()["blocks"]
            for line in block.get("lines", ())
            if line["spans"] and line["dir"][0] > 0.99
        ]
        largest = max((size for size, text in lines if len(text.strip()) > 3), default=0)
        title = clean("\n".join(text for size, text in lines if size == largest))
        return title if len(title) <= 300 and not is_garbled(title) else ""


def _pixels(pixmap: Any) -> Pixels:
    """A view, valid while `pixmap` lives."""
    return np.frombuffer(pixmap.samples_mv, np.uint8).reshape(pixmap.height, pixmap.width, 3)


def _is_cut_short(path: str) -> bool:
    """MuPDF would open what is left of it, with pages blank or missing."""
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
    return _has_ink(pixels, blocks)


def _has_ink(pixels: Pixels, beside: tuple[Block, ...] = ()) -> bool:
    shade = pixels[:, :, 1].astype(np.int16)
    ink = np.abs(shade - int(np.median(shade[::8, ::8]))) > 48
    height, width = ink.shape
    for left, top, right, bottom in (block.box for block in beside):
        ink[int(top * height) : int(bottom * height) + 2, int(left * width) : int(right * width) + 2] = False
    return int(ink.sum()) > 100


class Scan:
    def __init__(self, path: str) -> None:
        self._image = Image.open(path)

    def outline(self, settings: RenderSettings) -> Outline:
        """Only a TIFF's frames are pages: a JPEG's are previews."""
        return Outline(getattr(self._image, "n_frames", 1) if self._image.format == "TIFF" else 1, scanned=True)

    def draw(self, number: int, settings: RenderSettings) -> Drawn:
        pixels = np.asarray(fit(self._frame(number), settings.max_pixels))
        return Drawn(encode_png(pixels), (), _has_ink(pixels))

    def region(self, number: int, box: Box, max_pixels: int) -> bytes:
        return cut_png(self._frame(number), box, max_pixels)

    def layout(self, number: int) -> tuple[Region, ...]:
        raise Broken("a scan has no text layer to analyse")

    def _frame(self, number: int) -> Image.Image:
        self._image.seek(number - 1)
        frame: Image.Image = self._image
        across, down = map(float, frame.info.get("dpi", (1, 1)))
        if across > 0 and down > 0 and 1.1 < max(across / down, down / across) < 3:  # a fax's pixels are oblong
            frame = frame.convert("L").resize((frame.width, round(frame.height * across / down)))
        return upright_rgb(frame)
