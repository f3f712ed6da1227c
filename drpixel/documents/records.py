"""The records that reading a file produces, and the ways in which it can fail."""

from dataclasses import dataclass

from drpixel.documents.page import Block


@dataclass(frozen=True, slots=True)
class Description:
    title: str = ""
    authors: tuple[str, ...] = ()
    date: str = ""  # ISO
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    pages: int
    scanned: bool  # a guess, to size tasks by
    dynamic_form: bool = False  # XFA, which only Adobe's reader draws


@dataclass(frozen=True)
class RenderedPage:
    image: bytes  # PNG
    blocks: tuple[Block, ...]
    needs_ocr: bool
    title: str = ""  # the document's, on its first page


class BrokenFile(Exception):
    """A file that will fail the same way until it changes. A failure that may pass is an OSError."""


@dataclass(frozen=True)
class FailureCause:
    reason: str
    transient: bool

    @classmethod
    def of(cls, error: Exception) -> "FailureCause":
        if isinstance(error, OSError):
            return cls(f"it cannot be read: {error.strerror}" if error.strerror else str(error), transient=True)
        return cls(str(error), transient=False)
