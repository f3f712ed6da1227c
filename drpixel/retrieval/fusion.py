"""Joins the channels' rankings into one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

DEPTH = 100
"""How many pages each channel ranks when there are several."""


@dataclass(frozen=True)
class Ranking:
    scores: dict[int, float]  # by page key
    weight: float
    floor: float  # what a page that is not listed scores at most

    @cached_property
    def scaled(self) -> dict[int, float]:
        """From 0 at the floor to 1 at the best."""
        span = max(self.scores.values(), default=0) - self.floor
        return {key: (score - self.floor) / span if span > 0 else 1 for key, score in self.scores.items()}


def fuse(rankings: Sequence[Ranking]) -> list[tuple[int, float]]:
    """A weighted sum of the channels' scaled scores, best first.

    Fusing by rank would forget how far ahead a page is, and so let a channel that is guessing outvote one that
    is sure. Here a channel can overturn no lead greater than its own weight.
    """
    total: dict[int, float] = defaultdict(float)
    weights = sum(ranking.weight for ranking in rankings)
    for ranking in rankings:
        for key, score in ranking.scaled.items():
            total[key] += ranking.weight / weights * score
    return sorted(total.items(), key=lambda item: -item[1])
