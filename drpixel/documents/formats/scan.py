"""Reads a PNG, JPEG or TIFF scan as pages."""

import numpy as np
from PIL import Image

from drpixel.config.corpus import RenderSettings
from drpixel.documents.ink import has_ink
from drpixel.documents.page import Box, Region
from drpixel.documents.png import cut_png, encode_png
from drpixel.documents.records import BrokenFile, Outline, RenderedPage
from drpixel.models.images import fit, upright_rgb


class Scan:
    def __init__(self, path: str) -> None:
        self._image = Image.open(path)

    def outline(self, settings: RenderSettings) -> Outline:
        """Counts the pages. Only a TIFF's frames are pages: a JPEG's are previews."""
        return Outline(getattr(self._image, "n_frames", 1) if self._image.format == "TIFF" else 1, scanned=True)

    def draw(self, number: int, settings: RenderSettings) -> RenderedPage:
        pixels = np.asarray(fit(self._frame(number), settings.max_pixels))
        return RenderedPage(encode_png(pixels), (), has_ink(pixels))

    def region(self, number: int, box: Box, max_pixels: int) -> bytes:
        return cut_png(self._frame(number), box, max_pixels)

    def layout(self, number: int) -> tuple[Region, ...]:
        raise BrokenFile("a scan has no text layer to analyse")

    def _frame(self, number: int) -> Image.Image:
        self._image.seek(number - 1)
        frame: Image.Image = self._image
        across, down = map(float, frame.info.get("dpi", (1, 1)))
        if across > 0 and down > 0 and 1.1 < max(across / down, down / across) < 3:  # a fax's pixels are oblong
            frame = frame.convert("L").resize((frame.width, round(frame.height * across / down)))
        return upright_rgb(frame)
