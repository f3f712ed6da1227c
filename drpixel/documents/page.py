"""The records of a page: its image, its text blocks and its regions."""

from dataclasses import dataclass
from typing import Literal

Box = tuple[float, float, float, float]
"""Left, top, right and bottom as shares (0 to 1) of the page image."""


@dataclass(frozen=True)
class Block:
    """A paragraph, caption, table row or label of the text layer; a line where the page was read by OCR."""

    text: str
    box: Box


RegionKind = Literal["text", "table", "figure", "equation"]


@dataclass(frozen=True)
class Region:
    """A part of a page, as layout analysis finds it."""

    kind: RegionKind
    box: Box
    text: str  # a table has a line for each row; a figure, the words printed in it
    label: str = "text"  # the analysis's own class, such as title, section-header, caption or page-footer


@dataclass(frozen=True)
class Page:
    doc: str
    source: str
    page: int
    image: bytes  # PNG, grey or RGB
    blocks: tuple[Block, ...] = ()
    title: str = ""
    content: str = ""  # the hash of the document's bytes, which tells one edit of it from another

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks)
