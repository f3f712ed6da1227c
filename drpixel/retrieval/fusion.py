"""Joins the channels' rankings into one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

DEPTH = 100
"""How many pages each channel ranks when there are several."""


@dataclass(frozen=True)
class Ranking:
    scores: dict[int, float]  # by page key
    weight: float
    floor: float  # what a page that is not listed scores at most


def fuse(rankings: Sequence[Ranking]) -> list[tuple[int, float]]:
    """A weighted sum of scores scaled from each channel's floor to its best, best first.

    Fusing by rank would forget how far ahead a page is, and so let a channel that is guessing outvote one that
    is sure. Here a channel can overturn no lead greater than its own weight.
    """
    total: dict[int, float] = defaultdict(float)
    weights = sum(ranking.weight for ranking in rankings)
    for ranking in rankings:
        span = max(ranking.scores.values(), default=0) - ranking.floor
        for key, score in ranking.scores.items():
            total[key] += ranking.weight / weights * ((score - ranking.floor) / span if span > 0 else 1)
    return sorted(total.items(), key=lambda item: -item[1])
