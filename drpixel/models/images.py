"""Brings pictures into the form and size that vision models take."""

import io
import math

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from drpixel.errors import UsageError, first_line

FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "GIF", "BMP")
_MIN_SIDE = 64  # pixels: vision models need whole patches
_MAX_SIDE = 12_000
_MAX_ASPECT = 50  # Qwen's processors refuse more than 200


def decode(data: bytes) -> Image.Image:
    try:
        return upright_rgb(Image.open(io.BytesIO(data), formats=FORMATS))
    except UnidentifiedImageError:
        raise UsageError("The image is not a PNG, JPEG, TIFF, WebP, GIF or BMP file.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UsageError(f"The image cannot be read: {first_line(error)}.") from error


def upright_rgb(image: Image.Image) -> Image.Image:
    """Converts to RGB as a viewer would: turned by its EXIF tag, and on white where it is transparent."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # converting 16 bits would clip them, not scale them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def scale_within(width: float, height: float, wanted: float, max_pixels: int) -> float:
    """The scale nearest to `wanted` that keeps within the limits, even when each side is rounded outwards."""
    edges, area = 2 * (width + height), width * height
    most = (math.sqrt(edges**2 + 4 * area * max(1, max_pixels - 4)) - edges) / (2 * area)
    return min(max(wanted, _MIN_SIDE / min(width, height)), most, _MAX_SIDE / max(width, height))


def fit(image: Image.Image, max_pixels: int) -> Image.Image:
    """Shrinks a large picture, enlarges a tiny one and pads a sliver."""
    width, height = image.size
    if max(width, height) > _MAX_ASPECT * min(width, height):
        least = math.ceil(max(width, height) / _MAX_ASPECT)
        width, height = max(width, least), max(height, least)
        image = ImageOps.pad(image, (width, height), color="white")
    if width * height <= max_pixels and _MIN_SIDE <= min(width, height) <= max(width, height) <= _MAX_SIDE:
        return image
    scale = scale_within(width, height, 1, max_pixels)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return image.resize(size, Image.Resampling.BICUBIC)


def crop(image: Image.Image, box: tuple[float, float, float, float]) -> Image.Image:
    left, top, right, bottom = box
    width, height = image.size
    return image.crop((int(left * width), int(top * height), math.ceil(right * width), math.ceil(bottom * height)))
