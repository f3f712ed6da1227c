"""Turns credits into the weight of each step. Pure functions."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from drpixel.config.training import WeightSettings


@dataclass(frozen=True)
class Credit:
    search: float
    reasoning: float | None = None  # None, like the gain, for a search without reasoning
    gain: float | None = None


@dataclass(frozen=True)
class Weight:
    search: float
    reasoning: float


@dataclass(frozen=True)
class Weights:
    steps: tuple[Weight, ...]
    answer: float


def ranked(credits: Sequence[float | None]) -> list[float]:
    """Rank weights: 0 for a credit <= 0, else 2k/n, where k of the n positive credits are <= this one."""
    positive = sorted(credit for credit in credits if credit and credit > 0)
    return [2 * bisect_right(positive, credit) / len(positive) if credit and credit > 0 else 0.0 for credit in credits]


def weigh_pool(steps: Sequence[Credit], coupled: bool = True) -> list[Weight]:
    """The weight rule. If coupled, reasoning is kept only if its search is and its gain is at least the median."""
    searches, thoughts = ranked([step.search for step in steps]), ranked([step.reasoning for step in steps])
    if coupled:
        least_gain = median([step.gain for step in steps if step.gain is not None] or [0])
        typical = median([weight for weight in thoughts if weight] or [1.0])
        thoughts = [
            (thought or typical) if search and step.gain is not None and step.gain >= least_gain else 0.0
            for step, search, thought in zip(steps, searches, thoughts, strict=True)
        ]
    return list(map(Weight, searches, thoughts))


def weigh(
    trajectories: Sequence[Sequence[Credit]], questions: Sequence[Hashable], settings: WeightSettings
) -> list[Weights]:
    """Weighs trajectories by the method or one of its ablations. `questions` has the question of each, for pooling."""
    pools: dict[Hashable, list[int]] = defaultdict(list)
    for number, question in enumerate(questions):
        pools[{"all": None, "question": question, "trajectory": number}[settings.pool]].append(number)
    answer = 1.0 if settings.arm == "uniform" else settings.answer
    weighed: dict[int, Weights] = {}
    for members in pools.values():
        steps = [step for number in members for step in trajectories[number]]
        if not settings.needs_credit:
            weights = iter([Weight(1.0, float(step.reasoning is not None)) for step in steps])
        else:
            weights = iter(weigh_pool(steps, coupled=settings.arm == "full"))
        weighed |= {number: Weights(tuple(next(weights) for _ in trajectories[number]), answer) for number in members}
    return _rescaled([weighed[number] for number in range(len(trajectories))], trajectories, settings.rescale)


def _rescaled(weighed: list[Weights], trajectories: Sequence[Sequence[Credit]], how: str) -> list[Weights]:
    totals: list[float] = [sum(step.search + step.reasoning for step in one.steps) for one in weighed]
    if how == "mean" and (whole := math.fsum(totals)):
        spans = sum(1 + (step.reasoning is not None) for steps in trajectories for step in steps)
        return [Weights(_times(one.steps, spans / whole), one.answer) for one in weighed]
    if how == "trajectory":
        totals = [total + one.answer for total, one in zip(totals, weighed, strict=True)]
        mean = fmean(totals)
        return [
            Weights(_times(one.steps, mean / total), one.answer * mean / total)
            for total, one in zip(totals, weighed, strict=True)
        ]
    return weighed


def _times(steps: Sequence[Weight], factor: float) -> tuple[Weight, ...]:
    return tuple(Weight(step.search * factor, step.reasoning * factor) for step in steps)
