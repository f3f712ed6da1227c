"""Finds the caption of a figure or a table."""

from collections.abc import Sequence

from drpixel.documents.layout.boxes import same_column
from drpixel.documents.page import Region

_CAPTION_GAP = 0.05  # of the page's height


def caption_of(region: Region, page: Sequence[Region]) -> str:
    """The text of the nearest caption above or below the region; empty if none is close."""
    _, top, _, bottom = region.box
    gaps = [
        (max(other.box[1] - bottom, top - other.box[3]), other.text)
        for other in page
        if other.label == "caption" and same_column(other.box, region.box)
    ]
    gap, text = min(gaps, default=(0, ""))
    return text if gap < _CAPTION_GAP else ""
