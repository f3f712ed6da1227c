"""The geometry of boxes on a page."""

from collections.abc import Iterable

from drpixel.documents.page import Box


def padded(box: Box, margin: float) -> Box:
    left, top = (round(max(0, edge - margin), 4) for edge in box[:2])
    right, bottom = (round(min(1, edge + margin), 4) for edge in box[2:])
    return left, top, right, bottom


def enclosing(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def same_column(one: Box, other: Box) -> bool:
    return one[0] < other[2] and other[0] < one[2]


def share_within(box: Box, other: Box) -> float:
    """The share of the area of `box` that lies inside `other`."""
    width = min(box[2], other[2]) - max(box[0], other[0])
    height = min(box[3], other[3]) - max(box[1], other[1])
    return width / (box[2] - box[0]) * height / (box[3] - box[1]) if width > 0 and height > 0 else 0
