"""Clients that call the retriever, agent and reader deployments through Ray Serve handles."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from ray.exceptions import RayActorError, RayError
from ray.serve.exceptions import BackPressureError, RayServeException
from ray.serve.handle import DeploymentHandle

from drpixel.config.chat import ChatSettings
from drpixel.documents.page import Box, Page
from drpixel.errors import DrpixelError
from drpixel.models.chat import ChatError, Decoding, Message, Reply
from drpixel.models.chat.messages import PLAIN
from drpixel.models.chat.waiting import Draft, wait_for
from drpixel.retrieval.hits import EVERYTHING, Filter, Hit
from drpixel.service.backend import Operation, Overloaded
from drpixel.service.corpus_operations import CorpusOperations
from drpixel.service.episode_events import Question
from drpixel.service.metrics import Metrics
from drpixel.service.schemas import Event

_ATTEMPTS = 3


class ServeBackend:
    def __init__(self, retriever: DeploymentHandle, agent: DeploymentHandle, metrics: Metrics) -> None:
        self._retriever, self._agent, self._metrics = retriever, agent.options(stream=True), metrics

    async def call[**Arguments, Value](
        self, operation: Operation[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Value:
        with self._metrics.operation(operation.__name__):
            return await _call(self._retriever, operation, *args, **kwargs)

    async def research(self, question: Question) -> AsyncGenerator[Event]:
        with _ray_errors(self._agent), self._metrics.episode() as count:
            events = self._agent.research.remote(question)
            try:
                async for event in events:
                    count(_raise_if_error(event))
                    yield event
            except GeneratorExit, asyncio.CancelledError:
                events.cancel()
                raise


class ServedRetriever:
    """The retriever for an episode's thread, which waits while the replica's event loop makes the call."""

    def __init__(self, handle: DeploymentHandle) -> None:
        self._handle, self._loop = handle, asyncio.get_running_loop()

    def _call(self, *args: Any, **kwargs: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(_call(self._handle, *args, **kwargs), self._loop).result()

    def search(self, query: str, k: int, *, image: bytes | None = None, within: Filter = EVERYTHING) -> list[Hit]:
        return self._call(CorpusOperations.search, query, k, image=image, within=within)

    def page(self, doc: str, page: int) -> Page:
        return self._call(CorpusOperations.page, doc, page)

    def zoom(self, doc: str, page: int, box: Box, max_pixels: int) -> bytes:
        return self._call(CorpusOperations.zoom, doc, page, box, max_pixels)


class ServedChat:
    def __init__(self, handle: DeploymentHandle, settings: ChatSettings) -> None:
        self.settings, self._handle, self._loop = settings, handle.options(stream=True), asyncio.get_running_loop()

    def reply(self, messages: Sequence[Message], decoding: Decoding = PLAIN) -> Reply:
        try:
            return wait_for(partial(self._fetch, messages, replace(decoding, watch=None)), self._loop, decoding.watch)
        except _Unreachable as error:
            raise ChatError(str(error)) from None

    async def _fetch(self, messages: Sequence[Message], decoding: Decoding, draft: Draft) -> Reply:
        async def stream() -> Any:
            items = self._handle.reply.remote(messages, decoding)
            try:
                async for item in items:
                    if not isinstance(item, str):
                        return item
                    if item != draft.text():
                        draft.text, draft.heard = partial(str, item), time.monotonic()
            except asyncio.CancelledError:
                items.cancel()
                raise

        return await _on_any_replica(self._handle, stream)


class _Unreachable(DrpixelError):
    """A call to another deployment failed within Ray."""


async def _call(handle: DeploymentHandle, *args: Any, **kwargs: Any) -> Any:
    return await _on_any_replica(handle, lambda: handle.call.remote(*args, **kwargs))


async def _on_any_replica(handle: DeploymentHandle, call: Callable[[], Awaitable[Any]]) -> Any:
    """Calls a deployment, and tries again if its replica dies. That is safe because the calls change nothing."""
    with _ray_errors(handle):
        for _ in range(_ATTEMPTS - 1):
            try:
                return _raise_if_error(await call())
            except RayActorError:
                await asyncio.sleep(0.05)
        return _raise_if_error(await call())


def _raise_if_error(value: Any) -> Any:
    """Raises `value` if it is an error. Deployments return errors, since Ray wraps a raised one in its traceback."""
    if isinstance(value, DrpixelError):
        raise value
    return value


@contextmanager
def _ray_errors(handle: DeploymentHandle) -> Iterator[None]:
    try:
        yield
    except BackPressureError:
        raise Overloaded(f"Too many requests are waiting for the {handle.deployment_name}; try again soon.") from None
    except (RayError, RayServeException) as error:
        cause = type(getattr(error, "cause", error)).__name__
        raise _Unreachable(f"The {handle.deployment_name} failed ({cause}); try again soon.") from error
