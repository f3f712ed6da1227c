"""Percentile bootstrap intervals. Questions are resampled, each with all its seeds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drpixel.evaluation.episode_metrics import Measures, summed
from drpixel.evaluation.scores import Outcome

RESAMPLES = 2000
_BLOCK = 100  # resamples at a time, which bounds the memory


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float  # the ends of its 95% interval
    high: float
    questions: int


def estimate(outcomes: Iterable[Outcome], metric: str) -> Estimate | None:
    sums = _by_question(outcomes, metric)
    return _bootstrap(np.array([list(sums.values())]), np.array([1])) if sums else None


def difference(first: Iterable[Outcome], second: Iterable[Outcome], metric: str) -> Estimate | None:
    """Estimates first minus second by a paired bootstrap over the questions that both have."""
    sides = _by_question(first, metric), _by_question(second, metric)
    shared = sorted(sides[0].keys() & sides[1].keys())
    return _bootstrap(np.array([[side[id] for id in shared] for side in sides]), np.array([1, -1])) if shared else None


def _by_question(outcomes: Iterable[Outcome], metric: str) -> Measures:
    return summed((outcome.question.id, outcome.measures[metric]) for outcome in outcomes if metric in outcome.measures)


def _bootstrap(sums: NDArray[np.float64], signs: NDArray[np.int64]) -> Estimate:
    """Estimates the signed sum of each side's ratio. `sums` is [side, question, numerator and denominator]."""
    count, random = sums.shape[1], np.random.default_rng(0)
    values, weights = sums[..., 0], sums[..., 1]
    draws = []
    for _ in range(RESAMPLES // _BLOCK):
        picks = random.integers(count, size=(_BLOCK, count))
        draws.append(signs @ (values[:, picks].sum(-1) / weights[:, picks].sum(-1)))
    low, high = np.percentile(draws, [2.5, 97.5]).tolist()
    return Estimate(float(signs @ (values.sum(-1) / weights.sum(-1))), low, high, count)
