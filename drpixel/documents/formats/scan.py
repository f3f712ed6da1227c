"""Reads a PNG, JPEG or TIFF scan as pages."""

import math

import numpy as np
from PIL import Image, ImageOps

from drpixel.config.corpus import RenderSettings
from drpixel.documents.ink import has_ink
from drpixel.documents.page import Box, Region
from drpixel.documents.png import Pixels, encode_png
from drpixel.documents.records import BrokenFile, Outline, RenderedPage
from drpixel.models.images import crop, fit, upright_rgb

MAX_PIXELS = 600_000_000  # of one page; A0 at 600 dpi just fits
_BAND = 128  # rows of a shrunk picture that are made at once


class Scan:
    def __init__(self, path: str) -> None:
        self._image = Image.open(path)

    def outline(self, settings: RenderSettings) -> Outline:
        """Counts the pages. Only a TIFF's frames are pages: a JPEG's are previews."""
        return Outline(getattr(self._image, "n_frames", 1) if self._image.format == "TIFF" else 1, scanned=True)

    def draw(self, number: int, settings: RenderSettings) -> RenderedPage:
        pixels = _shrunk(self._frame(number), settings.max_pixels)
        return RenderedPage(encode_png(pixels), (), has_ink(pixels))

    def region(self, number: int, box: Box, max_pixels: int) -> bytes:
        return encode_png(_shrunk(crop(self._frame(number), box), max_pixels))

    def layout(self, number: int) -> tuple[Region, ...]:
        raise BrokenFile("a scan has no text layer to analyse")

    def _frame(self, number: int) -> Image.Image:
        self._image.seek(number - 1)
        frame: Image.Image = self._image
        if frame.width * frame.height > MAX_PIXELS:
            raise BrokenFile(
                f"page {number} has {frame.width} x {frame.height} pixels, and the limit is {MAX_PIXELS:,}; "
                "save it at fewer dpi"
            )
        across, down = map(float, frame.info.get("dpi", (1, 1)))
        if across > 0 and down > 0 and 1.1 < max(across / down, down / across) < 3:  # a fax's pixels are oblong
            frame = frame.convert("L").resize((frame.width, round(frame.height * across / down)))
        ImageOps.exif_transpose(frame, in_place=True)
        return frame


def _shrunk(image: Image.Image, max_pixels: int) -> Pixels:
    """The picture in RGB, within `max_pixels`. A huge one is converted in bands, as each whole copy takes gigabytes."""
    factor = math.isqrt(image.width * image.height // max_pixels)
    if factor > 1:
        small = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
        for top in range(0, small.height, _BAND):
            band = image.crop((0, top * factor, image.width, min(image.height, (top + _BAND) * factor)))
            small.paste(upright_rgb(band).reduce(factor), (0, top))
        image = small
    return np.asarray(fit(upright_rgb(image), max_pixels))
