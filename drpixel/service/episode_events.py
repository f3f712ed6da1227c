"""Runs episodes in threads and reports each as a stream of events."""

import asyncio
import threading
from collections.abc import AsyncGenerator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial

from drpixel.agent import Agent, Step, Trajectory, View, page_tools
from drpixel.agent.citations import pieces
from drpixel.agent.policies import style_for
from drpixel.agent.question import MAX_QUESTION, checked_question
from drpixel.agent.streaming import Delta
from drpixel.agent.summary import byline, ending
from drpixel.agent.tags import without_not_found
from drpixel.config import Settings
from drpixel.models.chat import ChatModel
from drpixel.retrieval.hits import EVERYTHING, Filter, Retriever
from drpixel.service.schemas import Answer, Event, Passage, Seen, Started, StepTaken, Words, version_of

_MAX_HISTORY = 4000  # characters


@dataclass(frozen=True)
class Question:
    text: str
    image: bytes | None = None
    within: Filter = EVERYTHING
    history: str = ""  # of a chat, which a follow-up may refer to


class Episodes:
    def __init__(self, model: ChatModel, retriever: Retriever, settings: Settings) -> None:
        self._model, self._retriever, self._settings = model, retriever, settings.agent
        self._threads = ThreadPoolExecutor(settings.service.episodes, "episode")

    async def research(self, question: Question) -> AsyncGenerator[Event]:
        """Runs an episode and yields its events. Closing the stream ends the episode and its request to the model."""
        text = self._with_history(question)
        loop, cancel = asyncio.get_running_loop(), threading.Event()
        events: asyncio.Queue[Event | None] = asyncio.Queue()

        def on_step(step: Step) -> None:
            loop.call_soon_threadsafe(events.put_nowait, _step(step))

        def on_delta(delta: Delta) -> None:
            loop.call_soon_threadsafe(events.put_nowait, Words(kind=delta.kind, text=delta.text))

        tools = page_tools(self._retriever, self._settings, question.within)
        agent = Agent(self._model, self._retriever, tools, self._settings)
        run = partial(agent.run, text, image=question.image, on_step=on_step, on_delta=on_delta, cancel=cancel)
        # Within the request's context, Serve also cancels what the thread has asked of other deployments.
        episode = loop.run_in_executor(self._threads, copy_context().run, run)
        episode.add_done_callback(lambda _: events.put_nowait(None))
        try:
            yield Started(model=self._model.settings.model)
            while event := await events.get():
                yield event
            yield _answer(await episode)
        finally:
            cancel.set()
            episode.cancel()

    def _with_history(self, question: Question) -> str:
        """The question with the chat's history. A guided model gets none, since its question is its query too."""
        text = checked_question(question.text)
        if not question.history or style_for(self._model.settings, self._settings) == "guided":
            return text
        return f"{text}\n\nThe conversation before this question:\n{question.history[-_MAX_HISTORY:]}"[:MAX_QUESTION]


def _seen(view: View, paper: str = "") -> Seen:
    return Seen(
        doc=view.doc, source=view.source, page=view.page, version=version_of(view.content), box=view.box, paper=paper
    )


def _step(step: Step) -> StepTaken:
    result = step.result
    return StepTaken(
        thought=step.thought or (step.reading.text if step.reading else ""),
        action=None if step.sent_back else step.action,
        searched=bool(result and result.searched),
        pages=[_seen(view) for view in result.views] if result else [],
        note=f"{result.note if result else ''} {step.notice}".strip(),
        usage=step.usage,
    )


def _answer(episode: Trajectory) -> Answer:
    return Answer(
        answer=episode.answer,
        status=episode.status,
        error=ending(episode),
        citations=[_seen(view, byline(episode, view)) for view in episode.citations],
        closest=[Passage(**dict(_seen(view)), text=view.text or "") for view in episode.closest],
        parts=_parts(episode),
        steps=[_step(step) for step in episode.steps],
        usage=episode.usage,
        seconds=round(episode.seconds, 2),
    )


def _parts(episode: Trajectory) -> list[str | int]:
    """The answer as text and citation indexes. A citation stands where the model marked it, or else at the end."""
    action = episode.steps[-1].action if episode.answer else None
    written = action.argument if action else ""
    marked = pieces(written if episode.status == "answered" else without_not_found(written))
    if "".join(piece for piece in marked if isinstance(piece, str)) != episode.answer:
        marked = [episode.answer]
    index = {(view.doc, view.page): number for number, view in enumerate(episode.citations)}
    cited = {name: index[page] for name, view in episode.shown.items() if (page := (view.doc, view.page)) in index}
    parts: list[str | int] = []
    for piece in marked:
        parts += [piece] if isinstance(piece, str) else dict.fromkeys(cited[name] for name in piece if name in cited)
    return parts + [number for number in index.values() if number not in parts]
