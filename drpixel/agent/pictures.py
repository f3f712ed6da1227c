"""The pixels of views, at the size that the model gets."""

import io
import math

from PIL import Image, ImageOps

from drpixel.agent.trajectory import Display, View
from drpixel.errors import NotFound, UsageError
from drpixel.retrieval.hits import Retriever

_MAX_ASPECT = 100  # Qwen refuses an image that is 200 times as wide as it is high


def picture(retriever: Retriever, view: View, display: Display) -> bytes:
    page = retriever.page(view.doc, view.page)
    if page.content != view.content:
        raise NotFound(
            f"The document {view.doc} has changed since its page {view.page} was found; ask again."
        )
    if view.box is None:
        return fit(page.image, display)
    return fit(retriever.zoom(view.doc, view.page, view.box, display.max_pixels), display)


def fit(png: bytes, display: Display) -> bytes:
    """The same bytes if the image is within the limits, else a smaller PNG."""
    image = Image.open(io.BytesIO(png))
    fitted = _fitted(image, display)
    return png if fitted is image else to_png(fitted)


def question_picture(data: bytes, display: Display) -> bytes:
    """A user's image file as a PNG: upright, on white, and within the limits."""
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError):
        raise UsageError("The question's image cannot be read; give a PNG, JPEG or WebP file.") from None
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return to_png(_fitted(flat.convert("RGB"), display))


def to_png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


def _fitted(image: Image.Image, display: Display) -> Image.Image:
    width, height = image.size
    scale = min(1, math.sqrt(display.max_pixels / (width * height)), display.max_side / max(width, height))
    least = math.ceil(max(width, height) * scale / _MAX_ASPECT)
    size = (max(least, int(width * scale)), max(least, int(height * scale)))
    return image if size == image.size else image.resize(size, Image.Resampling.LANCZOS)
