"""What an index is asked, and the ranking that it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from drpixel.config.corpus import SearchSettings
from drpixel.corpus.records import Channel, VectorSpace
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.tables import serial_of
from drpixel.models.encoders.encoder import Vectors

DEPTH = 100
"""How many pages each index ranks where several rankings are fused."""

LEAST_WEIGHT = 0.01  # a ranking that only guesses still orders the pages that nothing else finds


@dataclass(frozen=True)
class Scope:
    """The documents that a search is confined to."""

    rows: dict[int, int]  # the catalog row that stands for each serial
    sql: str | None
    pages: int | None  # how many it holds, unless it is the whole corpus


@dataclass(frozen=True)
class Query:
    snapshot: Snapshot
    scope: Scope
    text: str
    image: bytes | None
    k: int
    settings: SearchSettings
    encode: Callable[[VectorSpace, str | bytes], Vectors]  # the text or the image, by the encoder of that space

    @property
    def channels(self) -> list[Channel]:
        """The vector channels that the query's text is searched in."""
        space = self.snapshot.space
        return [name for name in space.channels if getattr(self.settings, name) > 0] if self.text and space else []

    @property
    def vector_searches(self) -> int:
        return len(self.channels) + (self.image is not None)

    @property
    def by_keywords(self) -> bool:
        return bool(self.text) and (self.settings.keywords > 0 or not self.vector_searches)

    @property
    def depth(self) -> int:
        return max(self.k, DEPTH) if self.by_keywords or self.vector_searches > 1 else self.k

    def title_of(self, key: int) -> str:
        return self.snapshot.catalog.table["title"][self.snapshot.rows[serial_of(key)]].as_py()


@dataclass(frozen=True)
class Ranking:
    scores: dict[int, float]  # by page key, best first
    weight: float
    floor: float  # what a page that is not listed scores at most
    reads: Literal["words", "meaning", "pictures", "other"] = "other"  # of a page, which fusion weighs it by
    coverage: float = 0  # of a ranking by words: the share of the query's that its fullest page has
    texts: dict[int, str] = field(default_factory=dict)  # of its best pages, where it had to read them

    @cached_property
    def scaled(self) -> dict[int, float]:
        """The scores from 0 at the floor to 1 at the best."""
        span = max(self.scores.values(), default=0) - self.floor
        return {key: (score - self.floor) / span if span > 0 else 1 for key, score in self.scores.items()}
