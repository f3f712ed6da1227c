"""Turns for a model too small to plan: rules choose where to look, and the model reads."""

import math
from collections.abc import Sequence

from drpixel.agent.pictures import picture
from drpixel.agent.protocol import NOT_FOUND, as_text
from drpixel.agent.tools import Tool
from drpixel.agent.trajectory import ANSWER, Action, Reading, Step, Trajectory
from drpixel.agent.transcript import reading
from drpixel.models.chat import ChatModel, Decoding
from drpixel.retrieval.hits import Retriever


class Guide:
    """Serves one episode."""

    def __init__(self, model: ChatModel, retriever: Retriever) -> None:
        self._model = model
        self._retriever = retriever

    def turn(self, episode: Trajectory, tools: Sequence[Tool], may_answer: bool) -> Step:
        if not may_answer:
            search = next(tool for tool in tools if tool.is_search)
            return Step("", Action(search.name, as_text(episode.question)))
        views = list(episode.views.values())[:1]
        if episode.searches and not views:
            return Step("", Action(ANSWER, NOT_FOUND))
        messages = reading(episode, views, lambda view: picture(self._retriever, view, episode.display))
        reply = self._model.reply(messages, Decoding(max_tokens=48, logprobs=True))
        read = Reading(as_text(reply.conclusion), math.exp(sum(reply.logprobs)))
        ids = tuple(view.id for view in views)
        marks = "".join(f" [{name}]" for name in ids)
        return Step("", Action(ANSWER, read.text + marks), reply.usage, ids, reading=read)
