"""The resumable job that evaluation, questions, rollouts and credit share.

Each item of work has a key. The job runs those that its ledger lacks on Ray actors, and stores each as it finishes.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any

from drpixel.config.limits import LimitSettings
from drpixel.runtime.cluster import CORES_PER_MODEL, capacity, cluster, cores
from drpixel.runtime.ledger import Ledger
from drpixel.runtime.limits import Meter, Pace, shared_pace
from drpixel.runtime.pipeline import Progress, Stage, resumable_map

_THREADS = 8  # on one actor, until there is an actor for every CPU

Bars = Callable[[str], AbstractContextManager[Progress | None]]
"""Opens a display of progress for a unit of work."""


def no_bars(unit: str) -> AbstractContextManager[None]:
    return nullcontext()


@dataclass(frozen=True)
class ItemResult:
    record: str = ""
    error: str = ""  # the next run tries it again
    tokens: int = 0
    is_outage: bool = True  # whether the error says something about the other items too


class Job(ExitStack):
    """Runs items resumably on Ray, which it starts when first needed. Of several limits, the strictest hold."""

    def __init__(self, limits: Sequence[LimitSettings], bars: Bars = no_bars, *, retry_failed: bool = True) -> None:
        super().__init__()
        by_field = zip(*map(astuple, limits), strict=True)
        strictest: list[Any] = [min(set(values) - {None}, default=None) for values in by_field]
        self.bars, self._limits, self._retry_failed = bars, LimitSettings(*strictest), retry_failed
        self._tokens = 0
        self._pace: Pace | None = None

    def run[Item](
        self,
        unit: str,
        items: Mapping[str, Item],
        start: Callable[[Pace], Callable[[Item], ItemResult]],
        ledger: Ledger,
        *,
        local_model: bool,
        large_encoder: bool = False,
        commit_seconds: float = 5,
    ) -> None:
        """Does the items that `ledger` lacks, or raises Stopped. `start` runs once on each actor."""
        if not (todo := self.remaining(items, ledger)):
            return
        stage = self._stage(partial(_with_keys, start, self.connect()), local_model, large_encoder)
        failed_before = ledger.failed()  # to fail again is no sign of an outage, and must not hold up the rest
        with self.bars(unit) as progress:
            meter = Meter(unit, len(todo), self._tokens, self._limits.tokens, progress)

            def count(keyed: tuple[str, ItemResult]) -> None:
                key, result = keyed
                self._tokens += result.tokens
                meter.count(result.tokens, result.error, result.is_outage and key not in failed_before)

            def commit(wave: list[tuple[str, ItemResult]]) -> None:
                ledger.add([(key, result.error, result.record) for key, result in wave])

            resumable_map(todo.items(), [stage], commit=commit, wave_seconds=commit_seconds, on_result=count)

    def remaining[Item](self, items: Mapping[str, Item], ledger: Ledger) -> dict[str, Item]:
        settled = ledger.done() if self._retry_failed else ledger.done() | ledger.failed()
        return {key: item for key, item in items.items() if key not in settled}

    def connect(self) -> Pace:
        """Starts or joins Ray for the rest of the job, so that other work inside it need not start its own."""
        if self._pace is None:
            self.enter_context(cluster())
            self._pace = self.enter_context(shared_pace(self._limits.requests_per_minute))
        return self._pace

    def lift_budget(self) -> None:
        """Lifts the token budget, so that finished episodes can still be judged."""
        self._limits = replace(self._limits, tokens=None)

    def _stage(self, start: Callable[[], Callable[[Any], Any]], local_model: bool, large_encoder: bool) -> Stage:
        """Sizes the actors: many items at once against endpoints, one for each copy of a model in process."""
        limits, (cpus, gpus) = self._limits, capacity()
        gpus = gpus if limits.gpus is None else limits.gpus
        if local_model and gpus:
            return Stage(start, actors=gpus, cpus=0, gpus=1)
        if local_model:  # Ray gives torch as many threads as the actor has CPUs
            size = max(1, min(cpus - 1, cores(), CORES_PER_MODEL))
            return Stage(start, actors=max(1, (cpus - 1) // size), cpus=size)
        actors = 1 if large_encoder else max(1, min(cpus - 1, math.ceil(limits.concurrency / _THREADS)))
        return Stage(start, actors, gpus=min(gpus, large_encoder), in_flight=limits.concurrency // actors)


def _with_keys(start: Callable[[Pace], Callable[[Any], ItemResult]], pace: Pace) -> Callable[[Any], Any]:
    work = start(pace)
    return lambda keyed: (keyed[0], work(keyed[1]))
