"""Fits work that calls chat models to a cluster, and keeps it within the job's limits."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from drpixel.config import Settings
from drpixel.config.agent import ChatSettings
from drpixel.config.evaluation import LimitSettings
from drpixel.errors import DrpixelError
from drpixel.models.chat import ChatModel, Decoding, Message, Reply, Usage, open_chat
from drpixel.models.chat.messages import PLAIN
from drpixel.models.encoders import is_light
from drpixel.runtime.cluster import CORES_PER_MODEL, capacity, cluster, cores
from drpixel.runtime.pipeline import Stage

_THREADS = 8  # on one actor, until there is an actor for every CPU
_OUTAGE = 25  # failures in a row

log = logging.getLogger(__name__)


class Stopped(DrpixelError):
    """A job reached its budget, or an endpoint is down. What had finished is stored."""


class _Timetable:
    """The one place that knows when each endpoint may next be asked."""

    def __init__(self, per_minute: float) -> None:
        self._interval = 60 / per_minute
        self._next: dict[str, float] = {}

    def wait(self, endpoint: str) -> float:
        now = time.monotonic()
        slot = max(now, self._next.get(endpoint, now))
        self._next[endpoint] = slot + self._interval
        return slot - now


class _Paced:
    def __init__(self, model: ChatModel, timetable: Any) -> None:
        self.settings, self._model, self._timetable = model.settings, model, timetable

    def reply(self, messages: Sequence[Message], decoding: Decoding = PLAIN) -> Reply:
        import ray

        time.sleep(ray.get(self._timetable.wait.remote((self.settings.base_url or "").rstrip("/"))))
        return self._model.reply(messages, decoding)


@dataclass(frozen=True)
class Endpoints:
    """Travels to the workers, and opens their models."""

    limits: LimitSettings
    timetable: Any = None

    def open(self, settings: ChatSettings) -> ChatModel:
        model = open_chat(settings)
        return _Paced(model, self.timetable) if self.timetable and settings.base_url else model

    def stage(
        self, start: Callable[[], Callable[[Any], Any]], *, local_model: bool, large_encoder: bool = False
    ) -> Stage:
        """Many items at once against endpoints; one at a time for each copy of a model that runs in process."""
        cpus, gpus = capacity()
        gpus = gpus if self.limits.gpus is None else self.limits.gpus
        if local_model and gpus:
            return Stage(start, actors=gpus, cpus=0, gpus=1)
        if local_model:  # Ray gives torch as many threads as the actor has CPUs
            size = max(1, min(cpus - 1, cores(), CORES_PER_MODEL))
            return Stage(start, actors=max(1, (cpus - 1) // size), cpus=size)
        actors = 1 if large_encoder else max(1, min(cpus - 1, math.ceil(self.limits.concurrency / _THREADS)))
        return Stage(start, actors, gpus=min(gpus, large_encoder), in_flight=self.limits.concurrency // actors)


def loads_large_encoder(settings: Settings) -> bool:
    """Whether an episode's searches need one, of which a job should hold a single copy."""
    if settings.remote.url or settings.eval.setting in ("oracle", "closed-book"):
        return False
    return any(one and not is_light(one) for one in (settings.embedder, settings.baselines.text_embedder))


@contextmanager
def endpoints(limits: LimitSettings) -> Iterator[Endpoints]:
    """Ray is ready inside, and all that the workers ask through these shares one request rate."""
    import ray

    with cluster():
        rate = limits.requests_per_minute
        timetable = rate and ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(_Timetable).remote(rate)
        try:
            yield Endpoints(limits, timetable)
        finally:
            if timetable:
                ray.kill(timetable)


class Meter:
    """Counts a job's tokens in the driver, and ends the job at its budget or when an endpoint is plainly down."""

    def __init__(self, limits: LimitSettings) -> None:
        self.tokens = 0
        self._budget = limits.tokens
        self.begin("items", 0)

    def begin(self, unit: str, total: int, on_progress: Callable[[int, int], None] | None = None) -> None:
        """Starts the next part of the job, which draws on the same budget."""
        self._unit, self._total, self._on_progress = unit, total, on_progress
        self._done = self._failures = 0
        self._before, self._logged = self.tokens, time.monotonic()

    def count(self, usage: Usage, error: str = "", telling: bool = True) -> None:
        self.tokens += usage.input_tokens + usage.output_tokens
        self._done += 1
        self._failures = self._failures + telling if error else 0
        if self._on_progress:
            self._on_progress(self._done, self._total)
        if self._done == self._total:
            return
        if self.tokens and time.monotonic() > self._logged + 15:
            self._logged = time.monotonic()
            projected = self._before + (self.tokens - self._before) * self._total // self._done
            log.info(f"{self.tokens:,} tokens so far; about {projected:,} after all {self._total:,} {self._unit}.")
        if self._failures >= _OUTAGE:
            raise Stopped(f"Stopped after {_OUTAGE} failures in a row; run this again to resume. {error}")
        if self._budget and self.tokens >= self._budget:
            raise Stopped(f"Stopped at {self.tokens:,} tokens (limits.tokens); run this again to resume.")
