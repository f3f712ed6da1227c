"""Turns for a model too small to plan: rules choose where to look, and the model reads.

The guide searches for the question, zooms on the regions that match it best, has the model read one region a
turn, and answers with the reading that scores highest: the model's confidence, weighted by the region's match.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from drpixel.agent.conversation import SAMPLE, Pictures, reading
from drpixel.agent.page_images import picture
from drpixel.agent.policies.guided.region_ranking import best_regions, coverage
from drpixel.agent.tags import NOT_FOUND, as_text
from drpixel.agent.tools import Tool
from drpixel.agent.trajectory import ANSWER, Action, Reading, Step, Trajectory, View
from drpixel.config.agent import AgentSettings
from drpixel.documents.page import Box
from drpixel.documents.words import stems
from drpixel.models.chat import ChatModel, Decoding
from drpixel.models.chat.messages import Message
from drpixel.retrieval.hits import Retriever

_MOST_READINGS = 3
_LEAST_MATCH = 0.6
# The model answers whatever it is shown, so "not found" rests on the share of the question's words in the pages.
# Between these two shares the question may only be worded differently, and a sure reading is accepted.
_NO_COVERAGE, _FULL_COVERAGE = 0.35, 0.7
_SURE = 0.6
_SUSPECT = 0.3  # the weight of a reading that only repeats the question, or whose words are not on the page
_READ = Decoding(max_tokens=48, logprobs=True)


@dataclass(frozen=True)
class _Lead:
    """Views to read together, or a region of one."""

    views: tuple[View, ...]
    match: float
    box: Box | None = None
    words: frozenset[str] | None = None  # those of its page; None where a picture may hold others


class GuidedPolicy:
    def __init__(self, model: ChatModel, retriever: Retriever, tools: Sequence[Tool], settings: AgentSettings) -> None:
        self._model = model
        self._retriever = retriever
        self._leads: list[_Lead] | None = None
        self._best: tuple[float, str] | None = None  # a score, and the answer with its citation
        self._least_score = 0.0

    def prepare(self, episode: Trajectory) -> Trajectory:
        """Sizes images for SmolVLM: three of its tiles across a page, and two across a region."""
        side = episode.display.max_side
        return replace(episode, display=replace(episode.display, max_side=min(side, 1536), zoom_side=min(side, 1024)))

    @staticmethod
    def request(episode: Trajectory, turn: int, pictures: Pictures) -> list[Message]:
        step, views = episode.steps[turn], episode.views
        return reading(episode, [views[name] for name in step.in_view], pictures) if step.reading else []

    @staticmethod
    def wording(tools: Sequence[Tool], settings: AgentSettings, given: bool) -> list[object]:
        return [reading(SAMPLE, SAMPLE.views.values(), lambda view: b"")]

    def turn(self, episode: Trajectory, tools: Sequence[Tool], may_answer: bool) -> Step:
        used = {step.action.name for step in episode.searches if step.action}
        if search := next((tool for tool in tools if tool.is_search and tool.name not in used), None):
            return Step("", Action(search.name, as_text(episode.question)))
        can_zoom = any(tool.name == "zoom" for tool in tools)
        if self._leads is None:
            self._leads = self._plan(episode, can_zoom)
            step = self._read(episode, self._leads.pop(0)) if self._leads and not self._leads[0].box else None
        else:
            lead, zoomed = self._leads.pop(0), episode.steps[-1].result
            step = self._read(episode, replace(lead, views=zoomed.views)) if zoomed and zoomed.views else None
        step = step or Step("" if self._leads or self._best else "No page has enough of the question's words.", None)

        if can_zoom and self._leads and (not self._best or self._best[0] < _score(1, self._leads[0].match)):
            lead = self._leads[0]
            return replace(step, action=Action("zoom", " ".join([lead.views[0].id, *map(str, lead.box or ())])))
        return replace(step, action=Action(ANSWER, self._best[1] if self._best else NOT_FOUND))

    def _plan(self, episode: Trajectory, can_zoom: bool) -> list[_Lead]:
        views = list(episode.views.values())
        if not views:  # with no tool to search, the model answers from memory
            return [] if episode.searches and not episode.image else [_Lead((), 1)]
        if not all(view.is_page for view in views):
            texts = [view for view in views if view.text is not None]
            return [_Lead((*[view for view in views if view.text is None][:2], *texts), 1)]
        pages = [self._retriever.page(view.doc, view.page) for view in views]
        covered = coverage(episode.question, pages) if episode.searches else 1
        if episode.image and covered < _FULL_COVERAGE:
            return [_Lead((), 1)]
        if covered < _NO_COVERAGE:
            return []
        self._least_score = _SURE if covered < _FULL_COVERAGE else 0
        regions = best_regions(episode.question, pages)
        if not can_zoom:
            return [_Lead((views[regions[0].page],), 1)]
        words = [frozenset(stems(page.text)) for page in pages]
        return [
            _Lead((views[at.page],), at.match, at.box, None if at.kind == "figure" else words[at.page])
            for at in regions[:_MOST_READINGS]
            if at.match >= _LEAST_MATCH
        ]

    def _read(self, episode: Trajectory, lead: _Lead) -> Step:
        messages = reading(episode, lead.views, lambda view: picture(self._retriever, view, episode.display))
        reply = self._model.reply(messages, _READ)
        if reply.lost_in_thought:  # a reasoning model needs room, and the odds of its reasoning say nothing
            whole = self._model.reply(messages)
            reply = replace(whole, usage=reply.usage + whole.usage)
        read = Reading(as_text(reply.conclusion).removesuffix("."), math.exp(sum(reply.logprobs)))
        score = _score(read.confidence, lead.match) * (_SUSPECT if _suspect(read, episode.question, lead) else 1)
        if read.text and score >= self._least_score and (not self._best or score > self._best[0]):
            self._best = score, " ".join([read.text, *(f"[{view.id}]" for view in _sources(read, lead.views))])
        ids = tuple(view.id for view in lead.views)
        sure = f", {read.confidence:.0%} sure" if reply.logprobs else ""
        thought = f"In {', '.join(ids) or 'the question'} the model reads “{read.text}”{sure}."
        return Step(thought, None, reply.usage, ids, reading=read)


def _score(confidence: float, match: float) -> float:
    return confidence * match**2


def _suspect(read: Reading, question: str, lead: _Lead) -> bool:
    words = set(stems(read.text))
    echo = words <= set(stems(question)) and " or " not in question
    return echo or (lead.words is not None and not words <= lead.words)


def _sources(read: Reading, views: Sequence[View]) -> Sequence[View]:
    """Of several views read at once, the first that has the reading's words, else the first of all."""
    words = set(stems(read.text))
    return ([view for view in views if view.text and words <= set(stems(view.text))] or views)[:1]
