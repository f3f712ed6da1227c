"""The interface through which HTTP and MCP reach the retriever and the agent, and its in-process version."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Concatenate, Protocol

from drpixel.config import Settings
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError
from drpixel.models.chat import open_chat
from drpixel.service.corpus_operations import CorpusOperations
from drpixel.service.episode_events import Episodes, Question
from drpixel.service.schemas import Answer, Event

type Operation[**Arguments, Value] = Callable[Concatenate[CorpusOperations, Arguments], Value]


class Overloaded(DrpixelError):
    """Too many requests are waiting already."""


class Outage(DrpixelError):
    """The model or the retriever failed during an episode."""


class Backend(Protocol):
    async def call[**Arguments, Value](
        self, operation: Operation[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Value:
        """Runs a read-only `operation`: a method of CorpusOperations, or a function that takes one first."""

    def research(self, question: Question) -> AsyncGenerator[Event]:
        """Runs an episode, and yields Started, a StepTaken for each turn, then the Answer. Closing cancels it."""


class LocalBackend:
    """A backend that runs in this process. The reader loads when it is first asked."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self._operations, self._settings = CorpusOperations(corpus, settings), settings
        self._episodes: Episodes | None = None
        self._loading = asyncio.Lock()

    async def call[**Arguments, Value](
        self, operation: Operation[Arguments, Value], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Value:
        return await asyncio.to_thread(operation, self._operations, *args, **kwargs)

    async def research(self, question: Question) -> AsyncGenerator[Event]:
        async with self._loading:
            if self._episodes is None:
                model = await asyncio.to_thread(open_chat, self._settings.reader)
                self._episodes = Episodes(model, self._operations, self._settings)
        async with aclosing(self._episodes.research(question)) as events:
            async for event in events:
                yield event


async def begin(backend: Backend, question: Question) -> AsyncGenerator[Event]:
    """Starts an episode. Returns once it has a place, so that a refusal can still be an HTTP status.

    An episode that ends in an outage raises in place of its answer.
    """
    await backend.call(CorpusOperations.require_pages, question.within)
    events = backend.research(question)
    started = await anext(events)

    async def stream() -> AsyncGenerator[Event]:
        async with aclosing(events):
            yield started
            async for event in events:
                if isinstance(event, Answer) and event.status in ("model_error", "search_error"):
                    raise Outage(event.error)
                yield event

    return stream()


async def final(events: AsyncGenerator[Event]) -> Answer:
    async with aclosing(events):
        [answer] = [event async for event in events if isinstance(event, Answer)]
    return answer
