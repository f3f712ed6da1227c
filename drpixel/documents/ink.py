"""Tells whether a page shows anything beside its text layer."""

import numpy as np

from drpixel.documents.page import Block
from drpixel.documents.png import Pixels


def has_ink(pixels: Pixels, beside: tuple[Block, ...] = ()) -> bool:
    shade = pixels[:, :, 1].astype(np.int16)
    ink = np.abs(shade - int(np.median(shade[::8, ::8]))) > 48
    height, width = ink.shape
    for left, top, right, bottom in (block.box for block in beside):
        ink[int(top * height) : int(bottom * height) + 2, int(left * width) : int(right * width) + 2] = False
    return int(ink.sum()) > 100
