"""Makes a page's image smaller to upload, at the same resolution."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageChops, ImageStat

_SMALL = 40_000  # bytes
_MOST_ERROR = 4.0  # the root mean square change of a pixel, of 255


@lru_cache(maxsize=64)  # each turn sends the pages of the turns before it again
def compact(png: bytes) -> tuple[str, bytes]:
    """The media type and the bytes to send: a PNG with a palette, or a JPEG if a palette would spoil a photograph.

    On print a palette beats JPEG in size and keeps edges sharp. Some servers do not take WebP.
    """
    if len(png) < _SMALL:
        return "image/png", png
    stored, file = Image.open(io.BytesIO(png)), io.BytesIO()
    image = stored if stored.mode == "L" else stored.convert("RGB")
    reduced = _few_greys(image) if image.mode == "L" else image.quantize(256, Image.Quantize.FASTOCTREE)
    if max(ImageStat.Stat(ImageChops.difference(reduced.convert(image.mode), image)).rms) <= _MOST_ERROR:
        reduced.save(file, "PNG", compress_level=6)
    else:
        image.save(file, "JPEG", quality=85, optimize=True, subsampling=0)
    smaller = min(png, file.getvalue(), key=len)
    return "image/png" if smaller.startswith(b"\x89PNG") else "image/jpeg", smaller


def _few_greys(image: Image.Image) -> Image.Image:
    """Keeps eight shades, chosen by k-means, so that a large flat area such as a table's shading keeps its own."""
    counts, values, shades = np.array(image.histogram()) + 1e-9, np.arange(256), np.linspace(0, 255, 8)
    for _ in range(20):
        nearest = abs(values[:, None] - shades).argmin(1)
        shades = np.bincount(nearest, counts * values) / np.bincount(nearest, counts)
    reduced = image.point(nearest.tolist())
    reduced.putpalette(np.repeat(shades.round().astype(np.uint8), 3).tobytes())
    return reduced
