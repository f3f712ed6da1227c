"""Work that calls models, run on Ray within one set of limits, and stored as it finishes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import astuple, replace
from functools import cached_property, partial
from typing import Any

from drpixel.config.evaluation import LimitSettings
from drpixel.evaluation.limits import Endpoints, Meter, Stopped, endpoints
from drpixel.evaluation.store import Ledger
from drpixel.models.chat import Usage
from drpixel.runtime.pipeline import Progress, resumable_map

Bars = Callable[[str], AbstractContextManager[Progress | None]]
"""Opens a display of progress for a unit of work."""

Finished = tuple[tuple[str, str, str], Usage]
"""An item's row for the ledger, and what it cost."""


def no_bars(unit: str) -> AbstractContextManager[None]:
    return nullcontext()


class Job(ExitStack):
    """Starts Ray when it first has work for it, and keeps it until the end."""

    def __init__(self, limits: Sequence[LimitSettings], bars: Bars = no_bars, *, retry: bool = True) -> None:
        super().__init__()
        strictest: list[Any] = [
            min(set(values) - {None}, default=None) for values in zip(*map(astuple, limits), strict=True)
        ]
        self.bars, self._limits = bars, LimitSettings(*strictest)
        self._meter, self._outages = Meter(self._limits), True
        self._retry, self.stopped = retry, ""

    def settled(self, ledger: Ledger) -> set[str]:
        """The keys that need no work: those that are done, and without `retry` those that failed too."""
        return ledger.done() if self._retry else ledger.done() | ledger.failed()

    def lift_budget(self) -> None:
        """For what remains to make the finished work usable."""
        self._meter = Meter(replace(self._limits, tokens=None))

    @cached_property
    def _endpoints(self) -> Endpoints:
        return self.enter_context(endpoints(self._limits))

    def start(self) -> None:
        """For other work that needs Ray, so that the cluster starts only once."""
        _ = self._endpoints

    @contextmanager
    def part(self, unit: str, total: int, *, outages: bool = True, may_stop: bool = False) -> Iterator[None]:
        """Counts what is mapped inside. With `outages`, a long run of errors means one, and stops the work.

        So does the token budget. With `may_stop` that is no error: `stopped` says why.
        """
        with self.bars(unit) as progress:
            self._outages = outages
            self._meter.begin(unit, total, progress)
            try:
                yield
            except Stopped as error:
                if not may_stop:
                    raise
                self.stopped = str(error)

    def map[Item](
        self,
        items: Collection[Item],
        start: Callable[[Endpoints], Callable[[Item], Finished]],
        ledger: Ledger,
        *,
        local_model: bool,
        large_encoder: bool = False,
        wave_seconds: float = 5,
    ) -> None:
        """`start` runs once on each actor."""
        if not items:
            return
        stage = self._endpoints.stage(
            partial(start, self._endpoints), local_model=local_model, large_encoder=large_encoder
        )
        resumable_map(
            items,
            [stage],
            commit=lambda wave: ledger.add([row for row, _ in wave]),
            wave_seconds=wave_seconds,
            on_result=partial(self._count, ledger.failed()),
        )

    def _count(self, failed_before: set[str], finished: Finished) -> None:
        """An item that fails again is no sign of an outage, and must not keep every run from the items behind it."""
        (key, error, _), usage = finished
        self._meter.count(usage, error, telling=self._outages and key not in failed_before)
