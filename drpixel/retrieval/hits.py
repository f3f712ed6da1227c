"""Search hits, filters, and the Retriever protocol that the agent calls."""

from dataclasses import dataclass
from typing import Protocol

from drpixel.documents.page import Box, Page


@dataclass(frozen=True)
class Hit:
    doc: str
    source: str
    page: int
    score: float
    title: str = ""
    authors: tuple[str, ...] = ()
    date: str = ""
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class Filter:
    """Confines a search to the documents that meet every condition given."""

    docs: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()  # any of them; "cs" covers "cs.IR"
    author: str = ""  # part of a name, in any case
    title: str = ""  # part of the title, in any case
    since: str = ""  # ISO dates or their first part, both inclusive
    until: str = ""


EVERYTHING = Filter()


class Retriever(Protocol):
    """Searches and reads pages, from any number of threads. An outage is a DrpixelError, never an empty result."""

    def search(self, query: str, k: int, *, image: bytes | None = None, within: Filter = EVERYTHING) -> list[Hit]:
        """The best `k` pages, best first. Fewer means that no other page matches at all."""

    def page(self, doc: str, page: int) -> Page:
        """Reads one page. Raises NotFound, with a message that says which pages there are."""

    def zoom(self, doc: str, page: int, box: Box, max_pixels: int) -> bytes:
        """A PNG of that region, as sharp as its source allows within `max_pixels`."""
