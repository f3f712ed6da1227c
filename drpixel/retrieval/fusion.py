"""Joins the indexes' rankings into one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from drpixel.index.query import LEAST_WEIGHT, Ranking


@dataclass(frozen=True)
class Fused:
    pages: list[tuple[int, float]]  # each page's key and score, best first
    rankings: Sequence[Ranking]  # that it was made from


def fuse(rankings: Sequence[Ranking]) -> Fused:
    """Adds the scaled scores of the rankings, by weight. A ranking that stands alone keeps its own scores.

    Fusing by rank would forget how far ahead a page is, and so let a ranking that is guessing outvote one that
    is sure. Here a ranking can overturn no lead greater than its own weight.
    """
    if len(rankings) == 1:
        return Fused(list(rankings[0].scores.items()), rankings)
    total: dict[int, float] = defaultdict(float)
    weights = [ranking.weight * _trust(ranking, rankings) for ranking in rankings]
    for ranking, weight in zip(rankings, weights, strict=True):
        for key, score in ranking.scaled.items():
            total[key] += weight / sum(weights) * score
    return Fused(sorted(total.items(), key=lambda item: -item[1]), rankings)


def _trust(ranking: Ranking, rankings: Sequence[Ranking]) -> float:
    """How much of its weight a ranking keeps, given how many of the query's words were found."""
    coverage = max(other.coverage for other in rankings)
    if ranking.reads == "meaning":  # it reads the same words, and knows better only where the query has others
        return max((1 - coverage) ** 2, LEAST_WEIGHT)
    if ranking.reads == "words" and any(other.reads == "pictures" for other in rankings):
        return max(coverage**2, LEAST_WEIGHT)  # or no picture could outrank the best keyword hit, however weak
    return 1
