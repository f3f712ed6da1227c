"""The free policy: the model sees as much of the conversation as fits, and writes each turn in tags."""

import random
from collections.abc import Sequence
from dataclasses import replace

from drpixel.agent.context import Window, admit, shrink
from drpixel.agent.conversation import SAMPLE, Pictures, dialogue
from drpixel.agent.page_images import picture
from drpixel.agent.rules import NOTICES, Rules
from drpixel.agent.tags import CLOSINGS, NOT_FOUND, STOP, read_turn
from drpixel.agent.templates import render
from drpixel.agent.tools import NOTES, Tool
from drpixel.agent.trajectory import Step, Trajectory, View
from drpixel.config.agent import AgentSettings
from drpixel.models.chat import ChatModel, ContextOverflow, Decoding, Message
from drpixel.retrieval.hits import Retriever


class FreePolicy:
    def __init__(self, model: ChatModel, retriever: Retriever, tools: Sequence[Tool], settings: AgentSettings) -> None:
        self._model, self._retriever, self._tools, self._settings = model, retriever, tools, settings
        self._window = Window()
        self._pictures: dict[View, bytes] = {}

    def prepare(self, episode: Trajectory) -> Trajectory:
        return replace(episode, system=system_prompt(self._tools, self._settings, bool(episode.given)))

    def decoding(self, tools: Sequence[Tool], may_answer: bool) -> Decoding:
        return Decoding(STOP, closings=CLOSINGS)

    def turn(self, episode: Trajectory, tools: Sequence[Tool], may_answer: bool) -> Step:
        result = episode.steps[-1].result if episode.steps else None
        fresh = result.views if result else () if episode.steps else episode.given
        self._window = admit(self._window, fresh, episode, self._settings)
        self._pictures = {
            view: self._pictures.get(view) or picture(self._retriever, view, episode.display)
            for view in self._window.views
            if view.text is None
        }
        # One seed for all turns would repeat the same draws in each.
        seed = random.Random(f"{episode.seed} {len(episode.steps)}").getrandbits(31)
        decoding = replace(self.decoding(tools, may_answer), seed=None if episode.seed is None else seed)
        while True:
            window = self._window
            messages = dialogue(episode, self._pictures.__getitem__, window.ids, episode.steps[window.first_step :])
            try:
                reply = self._model.reply(messages, decoding)
            except ContextOverflow:
                if (smaller := shrink(window, episode, self._settings)) is None:
                    raise
                self._window = smaller
            else:
                return Step(*read_turn(reply), reply.usage, window.ids, window.first_step)

    @staticmethod
    def request(episode: Trajectory, turn: int, pictures: Pictures) -> list[Message]:
        step = episode.steps[turn]
        return dialogue(episode, pictures, step.in_view, episode.steps[step.first_step : turn])

    @staticmethod
    def wording(tools: Sequence[Tool], settings: AgentSettings, given: bool) -> list[object]:
        notices = list(map(Rules(tools, settings).notice, NOTICES))
        sample = dialogue(SAMPLE, lambda view: b"", ["P0_0"])
        return [system_prompt(tools, settings, given), notices, NOTES, STOP, sample]


def system_prompt(tools: Sequence[Tool], settings: AgentSettings, given: bool = False) -> str:
    if settings.system_prompt:
        return settings.prompt_text
    searches = any(tool.is_search for tool in tools)
    limit = settings.max_searches
    return render("system.jinja", tools=tools, searches=searches, given=given, max_searches=limit, not_found=NOT_FOUND)
