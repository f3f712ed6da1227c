"""A lossless PNG writer. ISA-L over unfiltered rows is many times faster than libpng, at a like size for pages."""

import struct

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from PIL.Image import Image

from drpixel.documents.page import Box
from drpixel.models.images import crop, fit

Pixels = NDArray[np.uint8]
"""Rows x columns x RGB."""

_BAND = 32  # rows that are handled at once, few enough to stay in the CPU's cache


def encode_png(pixels: Pixels) -> bytes:
    """Encodes RGB pixels as a PNG. A page without colour is stored in one channel."""
    height, width, _ = pixels.shape
    grey = _is_grey(pixels)
    rows = pixels[:, :, 0] if grey else pixels.reshape(height, -1)
    band = np.zeros((_BAND, 1 + rows.shape[1]), np.uint8)  # each row starts with filter type 0
    deflate = isal_zlib.compressobj(2)
    data = []
    for top in range(0, height, _BAND):
        count = min(_BAND, height - top)
        band[:count, 1:] = rows[top : top + count]
        data.append(deflate.compress(band[:count].data))
    data.append(deflate.flush())
    header = struct.pack(">IIBBBBB", width, height, 8, 0 if grey else 2, 0, 0, 0)
    chunks = [*_chunk(b"IHDR", header), *_chunk(b"IDAT", b"".join(data)), *_chunk(b"IEND", b"")]
    return b"".join([b"\x89PNG\r\n\x1a\n", *chunks])


def _is_grey(pixels: Pixels) -> bool:
    """Whether every pixel is grey. Compares each byte with the next, which is faster than comparing channels."""
    flat = pixels.reshape(-1)
    step = 3 * 32_768
    within_pixel = np.tile(np.array([255, 255, 0], np.uint8), step // 3)
    for start in range(0, len(flat), step):
        part = flat[start : start + step]
        if ((part[:-1] ^ part[1:]) & within_pixel[: len(part) - 1]).max():
            return False
    return True


def _chunk(kind: bytes, data: bytes) -> tuple[bytes, ...]:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return struct.pack(">I", len(data)), kind, data, struct.pack(">I", checksum)


def cut_png(image: Image, box: Box, max_pixels: int) -> bytes:
    return encode_png(np.asarray(fit(crop(image, box), max_pixels)))
