"""Prometheus metrics of one gateway."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import SimpleNamespace
from typing import Any, cast

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from drpixel.service.schemas import Answer, Event, Started, StepTaken

_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_SEARCHES = ("find", "reference_hits")  # the retriever's operations that search


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "drpixel", "registry": self._registry}
        timed: dict[str, Any] = ours | {"buckets": _SECONDS}
        self.requests = Histogram("request_seconds", "HTTP requests, to their end.", ["route", "status"], **timed)
        self.errors = Counter("errors", "HTTP statuses from 400, and outages within episodes.", ["kind"], **ours)
        self._operations = Histogram("retriever_seconds", "Calls to the retriever.", ["operation"], **timed)
        self._episodes = Histogram("episode_seconds", "Episodes, by how they ended.", ["status"], **timed)
        self._running = Gauge("episodes_running", "Episodes under way or waiting.", **ours)
        self._searches = Counter("searches", "Searches, by a client or the agent.", ["by"], **ours)
        self._tokens = Counter("tokens", "The reader's tokens. Cached ones are part of the input.", ["kind"], **ours)

    def operation(self, name: str) -> AbstractContextManager[object]:
        self._searches.labels("client").inc(name in _SEARCHES)
        return self._operations.labels(name).time()

    @contextmanager
    def episode(self) -> Iterator[Callable[[Event], None]]:
        """Times an episode, and yields a function that counts each of its events."""
        started, status = time.monotonic(), "refused"

        def count(event: Event) -> None:
            nonlocal status
            if isinstance(event, Started):
                status = "cancelled"
            elif isinstance(event, StepTaken):
                self._searches.labels("agent").inc(event.searched)
                for kind, tokens in vars(event.usage).items():
                    self._tokens.labels(kind.removesuffix("_tokens")).inc(tokens)
            elif isinstance(event, Answer):
                status = event.status

        try:
            with self._running.track_inprogress():
                yield count
        except Exception:
            status = "agent_error" if status == "cancelled" else status
            raise
        finally:
            self._episodes.labels(status).observe(time.monotonic() - started)
            if status.endswith("_error"):
                self.errors.labels(status).inc()

    def collect(self, gateway: str) -> list[Metric]:
        families = list(self._registry.collect())
        for family in families:
            family.samples = [
                sample._replace(labels=sample.labels | {"gateway": gateway})
                for sample in family.samples
                if not sample.name.endswith("_created")
            ]
        return families


def exposition(gateways: Iterable[list[Metric]]) -> bytes:
    """Merges the gateways' metrics into Prometheus text, with each family once."""
    merged: dict[str, Metric] = {}
    for family in (family for families in gateways for family in families):
        if merged.setdefault(family.name, family) is not family:
            merged[family.name].samples += family.samples
    return generate_latest(cast(CollectorRegistry, SimpleNamespace(collect=merged.values)))


class Timed:
    """Middleware that times requests. Labels are routes, never paths, of which clients could make any number."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.monotonic(), 499  # the client left before any reply

        async def record_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, record_status)
        except Exception:
            status = 500
            raise
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.requests.labels(route, status).observe(time.monotonic() - started)
            if status >= 400:
                self._metrics.errors.labels(status).inc()
        return None
