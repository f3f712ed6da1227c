"""Passes on a turn's reasoning and answer while the model is writing them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Literal

from drpixel.agent.citations import pieces
from drpixel.agent.tags import NOT_FOUND
from drpixel.agent.trajectory import Trajectory
from drpixel.models.chat import ChatModel, Decoding, Message, Reply, Watch
from drpixel.models.chat.messages import PLAIN

# The end of an answer that may yet become a mark, with the words that would go with it.
_LEAD = (
    r"(?:,?\s*\b(?:see|also|cf|per|according|to|as|shown|stated|reported|seen|given|in|on|sources?|page|not)\b[.:]?)"
)
_UNFINISHED = re.compile(rf"{_LEAD}{{0,5}},?\s*(?:[\[(【<][^\])】>\n]{{0,200}}|[\w*`\\]+)?\s*$", re.IGNORECASE)


@dataclass(frozen=True)
class Delta:
    """New words of the turn under way. `status` is news of the wait, and `reset` takes back the turn's words so far."""

    kind: Literal["reasoning", "answer", "status", "reset"]
    text: str = ""


class StreamedModel:
    """A chat model whose replies are reported as they are written, and stop when `cancel` is set."""

    def __init__(self, model: ChatModel, on_delta: Callable[[Delta], None] | None, cancel: Event | None) -> None:
        self.settings, self._model, self._on_delta = model.settings, model, on_delta or (lambda delta: None)
        self._watch = None
        if on_delta or cancel:
            self._watch = Watch(self._on_text, lambda text: self._on_delta(Delta("status", text)), cancel or Event())

    def begin_turn(self, episode: Trajectory, draft: Callable[[str], tuple[str, str]], may_answer: bool) -> None:
        self._episode, self._draft, self._may_answer, self._told = episode, draft, may_answer, ("", "")

    def reply(self, messages: Sequence[Message], decoding: Decoding = PLAIN) -> Reply:
        return self._model.reply(messages, replace(decoding, watch=self._watch))

    def _on_text(self, text: str) -> None:
        reasoning, answer = self._draft(text)
        answer = self._numbered(answer) if self._may_answer else ""
        if answer and self._told[0].startswith(reasoning):  # its first words were taken for reasoning
            reasoning = self._told[0]
        if not (reasoning.startswith(self._told[0]) and answer.startswith(self._told[1])):
            self._on_delta(Delta("reset"))
            self._told = "", ""
        for delta in (
            Delta("reasoning", reasoning[len(self._told[0]) :]),
            Delta("answer", answer[len(self._told[1]) :]),
        ):
            if delta.text:
                self._on_delta(delta)
        self._told = reasoning, answer

    def _numbered(self, answer: str) -> str:
        """The settled start of an answer, with its marks as [1], [2] and so on, as its citations will be numbered."""
        answer = answer[:-220] + _UNFINISHED.sub("", answer[-220:], count=1)
        if NOT_FOUND.startswith(answer.strip("* ")[: len(NOT_FOUND)].upper()):
            return ""
        views, numbers, text = self._episode.views, dict[tuple[str, int], int](), ""
        for piece in pieces(answer):
            if isinstance(piece, str):
                text += piece
            else:
                pages = dict.fromkeys((views[name].doc, views[name].page) for name in piece if name in views)
                text += "".join(f" [{numbers.setdefault(page, len(numbers) + 1)}]" for page in pages)
        return text


def rest_of(whole: str, told: str) -> str:
    """What is left to say of `whole` after `told`: its end, or all of it after an empty line if it began otherwise."""
    return whole[len(told) :] if whole.startswith(told) or told.startswith(whole) else f"\n\n{whole}"
