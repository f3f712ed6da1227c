"""Turns written by the model, which sees the whole conversation as far as it fits."""

import random
from collections.abc import Sequence

from drpixel.agent.context import Window, admit, shrink
from drpixel.agent.protocol import CLOSINGS, STOP, read_turn, turn_grammar
from drpixel.agent.tools import Tool
from drpixel.agent.trajectory import Step, Trajectory, View
from drpixel.agent.transcript import Pictures, dialogue
from drpixel.config.agent import AgentSettings
from drpixel.models.chat import ChatModel, ContextOverflow, Decoding


class Dialogue:
    """Serves one episode."""

    def __init__(self, model: ChatModel, settings: AgentSettings, pictures: Pictures) -> None:
        self._model = model
        self._settings = settings
        self._load = pictures
        self._window = Window()
        self._pictures: dict[View, bytes] = {}

    def turn(self, episode: Trajectory, tools: Sequence[Tool], may_answer: bool) -> Step:
        result = episode.steps[-1].result if episode.steps else None
        fresh = result.views if result else () if episode.steps else episode.given
        self._window = admit(self._window, fresh, episode, self._settings)
        self._pictures = {
            view: self._pictures.get(view) or self._load(view) for view in self._window.views if view.text is None
        }
        grammar = turn_grammar([tool.name for tool in tools], may_answer) if episode.style == "grammar" else None
        # One seed for all turns would repeat the same draws in each.
        seed = random.Random(f"{episode.seed} {len(episode.steps)}").getrandbits(31)
        decoding = Decoding(STOP, grammar, seed=None if episode.seed is None else seed, closings=CLOSINGS)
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
