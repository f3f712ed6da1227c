"""Keeps a job within its limits: requests a minute, tokens, and failures in a row."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from drpixel.errors import DrpixelError
from drpixel.runtime.pipeline import Progress

_MAX_FAILURES = 25  # failures in a row

log = logging.getLogger(__name__)

Pace = Callable[[str], None]
"""Called with an endpoint's URL before each request. It returns when that request may be sent."""


class Stopped(DrpixelError):
    """A job reached its budget, or an endpoint is down. What had finished is stored."""


class _RateLimiter:
    """An actor that gives each request to an endpoint its time slot."""

    def __init__(self, per_minute: float) -> None:
        self._interval = 60 / per_minute
        self._next: dict[str, float] = {}

    def wait(self, endpoint: str) -> float:
        now = time.monotonic()
        slot = max(now, self._next.get(endpoint, now))
        self._next[endpoint] = slot + self._interval
        return slot - now


@contextmanager
def shared_pace(per_minute: float | None) -> Iterator[Pace]:
    """One request rate for all of a job's workers. Needs Ray to be up."""
    import ray

    if not per_minute:
        yield lambda url: None
        return
    limiter = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(_RateLimiter).remote(per_minute)
    try:
        yield lambda url: time.sleep(ray.get(limiter.wait.remote(url.rstrip("/"))))
    finally:
        ray.kill(limiter)


class Meter:
    """Counts one part of a job as it finishes, shows its progress, and raises Stopped at a limit."""

    def __init__(self, unit: str, total: int, tokens: int, budget: int | None, progress: Progress | None) -> None:
        self.tokens = self._before = tokens  # earlier parts draw on the same budget
        self._unit, self._total, self._budget, self._progress = unit, total, budget, progress
        self._done = self._failures = 0
        self._logged = time.monotonic()

    def count(self, tokens: int, error: str, is_outage: bool) -> None:
        self.tokens += tokens
        self._done += 1
        self._failures = self._failures + is_outage if error else 0
        if self._progress:
            self._progress(self._done, self._total)
        if self._done == self._total:
            return
        if self.tokens and time.monotonic() > self._logged + 15:
            self._logged = time.monotonic()
            projected = self._before + (self.tokens - self._before) * self._total // self._done
            log.info(f"{self.tokens:,} tokens so far; about {projected:,} after all {self._total:,} {self._unit}.")
        if self._failures >= _MAX_FAILURES:
            raise Stopped(f"Stopped after {_MAX_FAILURES} failures in a row; run this again to resume. {error}")
        if self._budget and self.tokens >= self._budget:
            raise Stopped(f"Stopped at {self.tokens:,} tokens (limits.tokens); run this again to resume.")
