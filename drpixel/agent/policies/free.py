"""The free policy: the model sees as much of the conversation as fits, and writes each turn in tags."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace

from drpixel.agent.context import Window, admit, shrink, unseen
from drpixel.agent.conversation import SAMPLE, Pictures, dialogue
from drpixel.agent.page_images import picture
from drpixel.agent.rules import NOTICES, Rules
from drpixel.agent.tags import CLOSINGS, NOT_FOUND, STOP, read_draft, read_turn
from drpixel.agent.templates import render
from drpixel.agent.tools import NOTES, Tool
from drpixel.agent.trajectory import Step, Trajectory, View
from drpixel.config.agent import AgentSettings
from drpixel.models.chat import ChatModel, ContextOverflow, Decoding, Message
from drpixel.models.chat.messages import Reply
from drpixel.retrieval.hits import Retriever

log = logging.getLogger(__name__)


class FreePolicy:
    prompt, notices = "system.jinja", "notice.jinja"

    def __init__(self, model: ChatModel, retriever: Retriever, tools: Sequence[Tool], settings: AgentSettings) -> None:
        self._model, self._retriever, self._tools, self._settings = model, retriever, tools, settings
        self._window = Window()
        self._pictures: dict[View, bytes] = {}

    def prepare(self, episode: Trajectory) -> Trajectory:
        model = self._model.settings
        asked_to = (model.extra_body.get("chat_template_kwargs") or {}).get("preserve_thinking")  # Qwen3.5's cannot
        keeps_reasoning = not model.base_url or (asked_to and "qwen3.6" in model.model.lower())
        system = self.system_prompt(self._tools, self._settings, bool(episode.given))
        return replace(episode, system=system, display=replace(episode.display, restate_notes=not keeps_reasoning))

    def turn(self, episode: Trajectory, tools: Sequence[Tool], may_answer: bool) -> list[Step]:
        self._window = admit(self._window, unseen(episode), episode, self._settings)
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
            messages = self.messages(
                episode, self._pictures.__getitem__, window.ids, episode.steps[window.first_step :]
            )
            try:
                reply = self._model.reply(messages, decoding)
            except ContextOverflow as error:
                if (smaller := shrink(window, episode, self._settings)) is None:
                    raise
                log.info("%s Going on with less in view.", error)
                self._window = smaller
            else:
                first, *others = (
                    replace(step, in_view=window.ids, first_step=window.first_step) for step in self.steps(reply)
                )
                return [replace(first, usage=reply.usage, cut_off=reply.truncated and not first.action), *others]

    def decoding(self, tools: Sequence[Tool], may_answer: bool) -> Decoding:
        return Decoding(STOP, closings=CLOSINGS)

    def steps(self, reply: Reply) -> list[Step]:
        return [Step(*read_turn(reply))]

    def draft(self, text: str) -> tuple[str, str]:
        return read_draft(text)

    messages = staticmethod(dialogue)

    @classmethod
    def request(cls, episode: Trajectory, turn: int, pictures: Pictures) -> list[Message]:
        step = episode.steps[turn]
        return (
            []
            if step.same_turn
            else cls.messages(episode, pictures, step.in_view, episode.steps[step.first_step : turn])
        )

    @classmethod
    def wording(cls, tools: Sequence[Tool], settings: AgentSettings, given: bool) -> list[object]:
        notices = list(map(Rules(tools, settings, cls.notices).notice, NOTICES))
        sample = cls.messages(SAMPLE, lambda view: b"", ["P0_0"], SAMPLE.steps)
        return [cls.system_prompt(tools, settings, given), notices, NOTES, STOP, sample]

    @classmethod
    def system_prompt(cls, tools: Sequence[Tool], settings: AgentSettings, given: bool = False) -> str:
        if settings.system_prompt:
            return settings.prompt_text
        searches, limits = any(tool.is_search for tool in tools), vars(settings)
        return render(cls.prompt, tools=tools, searches=searches, given=given, not_found=NOT_FOUND, **limits)
