"""Reads the text of a page that has no usable text layer."""

from functools import cache
from typing import Any

from drpixel.documents.page import Block
from drpixel.documents.text import clean
from drpixel.errors import first_line
from drpixel.models.images import decode, fit


def read_lines(png: bytes) -> tuple[Block, ...]:
    image = fit(decode(png), 4_000_000)
    engine = _engine()
    try:
        result = engine(image)
    except Exception as error:  # RapidOCR's own types share no base
        raise OSError(f"OCR failed on a page ({first_line(error)}); render.ocr=false does without it") from error
    if not getattr(result, "txts", None):
        return ()
    blocks = []
    for corners, text in zip(result.boxes / image.size, result.txts, strict=True):
        (left, top), (right, bottom) = corners.min(0).clip(0, 1).tolist(), corners.max(0).clip(0, 1).tolist()
        blocks.append(Block(clean(text), (left, top, right, bottom)))
    return tuple(block for block in blocks if block.text)


@cache
def _engine() -> Any:
    """Loads RapidOCR, whose models come in its package. It gets one thread, as each core has a task of its own."""
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error", "EngineConfig.onnxruntime.intra_op_num_threads": 1})
