"""Runs an episode of the teacher, and stores it with its page images, since the corpus may change later."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

from drpixel.agent import Agent, Trajectory, page_tools
from drpixel.agent.policies import style_for
from drpixel.api import open_retriever
from drpixel.config import Settings
from drpixel.config.agent import AgentSettings
from drpixel.corpus.store import Corpus
from drpixel.evaluation.question import Question
from drpixel.models.chat import open_chat
from drpixel.retrieval.hits import Retriever
from drpixel.runtime.job import ItemResult
from drpixel.runtime.limits import Pace
from drpixel.storage import filesystem, storage_errors, write_whole


@dataclass(frozen=True)
class RolloutTask:
    key: str
    question: Question
    sample: int
    image: bytes | None = None


@dataclass(frozen=True)
class Rollout:
    trajectory: Trajectory
    images: dict[str, str]  # by view id, and "" for the question's own: a path in the run's folder

    def to_record(self) -> str:
        return f"{json.dumps(self.images)}\n{self.trajectory.to_json()}"

    @staticmethod
    def from_record(record: str) -> "Rollout":
        images, _, trajectory = record.partition("\n")
        return Rollout(Trajectory.from_json(trajectory), json.loads(images))


class _CachingRetriever:
    """A retriever that caches pages for one episode, so the page that is stored is the page that was shown."""

    def __init__(self, retriever: Retriever) -> None:
        self.search, self.zoom, self.page = retriever.search, retriever.zoom, cache(retriever.page)


def start_teacher(corpus: str, folder: str, settings: Settings, pace: Pace) -> Callable[[RolloutTask], ItemResult]:
    retriever = open_retriever(Corpus(corpus), settings)
    model, options = open_chat(settings.teacher, pace), settings.agent
    stored: set[str] = set()

    def keep(png: bytes) -> str:
        """Stores a page image and returns its path. It is named by its hash, so trajectories share one copy."""
        digest = hashlib.sha256(png).hexdigest()
        name = f"pages/{digest[:2]}/{digest}.png"
        if name not in stored:
            with storage_errors(f"read {folder}"):
                present = filesystem(folder).exists(f"{folder}/{name}")
            if not present:
                write_whole(f"{folder}/{name}", [png])
            stored.add(name)
        return name

    def play(task: RolloutTask) -> ItemResult:
        pages: Any = _CachingRetriever(retriever)
        agent = Agent(model, pages, page_tools(pages, options), options)
        episode = agent.run(task.question.prompt, image=task.image, seed=settings.eval.seed * 1000 + task.sample)
        if episode.obstacle:
            return ItemResult(error=episode.obstacle, tokens=episode.usage.total)
        images = {name: keep(pages.page(view.doc, view.page).image) for name, view in episode.views.items()}
        images |= {"": keep(episode.image)} if episode.image else {}
        return ItemResult(Rollout(episode, images).to_record(), tokens=episode.usage.total)

    return play


def teacher_agent(settings: Settings) -> AgentSettings:
    """The agent's settings for a teacher, which writes its own turns and has the search tool alone."""
    style = style_for(settings.teacher, settings.agent)
    if style not in ("tools", "free"):
        style = "free" if settings.teacher.base_url else "grammar"
    return replace(settings.agent, navigate=False, style=cast(Any, style))
