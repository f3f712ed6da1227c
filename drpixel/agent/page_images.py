"""Renders pages and regions as PNGs, at the size that the model is shown."""

import io
import math
from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from drpixel.agent.trajectory import Display, View
from drpixel.documents.png import encode_png
from drpixel.errors import NotFound
from drpixel.models import images
from drpixel.retrieval.hits import Retriever


def picture(retriever: Retriever, view: View, display: Display) -> bytes:
    page = retriever.page(view.doc, view.page)
    if page.content != view.content:
        raise NotFound(f"The document {view.doc} has changed since its page {view.page} was found; ask again.")
    if view.box is None:
        return fit(page.image, display)
    display = replace(display, max_side=display.zoom_side or display.max_side)
    return fit(retriever.zoom(view.doc, view.page, view.box, min(display.max_pixels, display.max_side**2)), display)


def fit(png: bytes, display: Display) -> bytes:
    """Resizes a PNG to the display's limits. Returns the same bytes if it is within them."""
    image = Image.open(io.BytesIO(png))
    fitted = _fitted(image, display)
    return png if fitted is image else to_png(fitted)


def question_picture(data: bytes, display: Display) -> bytes:
    """A user's image file as a PNG within the limits."""
    return to_png(_fitted(images.decode(data), display))


def to_png(image: Image.Image) -> bytes:
    return encode_png(np.asarray(image.convert("RGB")))


def _fitted(image: Image.Image, display: Display) -> Image.Image:
    width, height = image.size
    scale = min(1, math.sqrt(display.max_pixels / (width * height)), display.max_side / max(width, height))
    if scale < 1:
        image = image.resize((max(1, int(width * scale)), max(1, int(height * scale))), Image.Resampling.LANCZOS)
    image = images.fit(image, display.max_pixels)  # pads a sliver and enlarges a speck, which models refuse
    return ImageOps.contain(image, (display.max_side,) * 2) if max(image.size) > display.max_side else image
