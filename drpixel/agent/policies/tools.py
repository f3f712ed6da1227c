"""The tools policy: an endpoint's model calls functions, several at once if it likes, and answers in plain text."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from drpixel.agent.citations import cited_ids
from drpixel.agent.conversation import Pictures, opening, response, shown, user_message
from drpixel.agent.function_calls import as_action, as_function, written_calls
from drpixel.agent.policies.free import FreePolicy
from drpixel.agent.rules import NOTICES, Rules
from drpixel.agent.tags import as_text, read_draft, read_turn, reasoning_end
from drpixel.agent.tools import Tool
from drpixel.agent.trajectory import ANSWER, Action, Step, Trajectory
from drpixel.config.agent import AgentSettings
from drpixel.models.chat import Decoding, Message, Reply

_TAGS = re.compile("<answer>|<call_tool")
_NOTES = re.compile(r"[\W_]*notes[*_]*:", re.IGNORECASE)
_ANSWER_LABEL = re.compile(r"^\**(?:final )?answer\**:\**\s*", re.IGNORECASE | re.MULTILINE)
_SURELY_AN_ANSWER = 120  # characters; the few words with which models announce a call are shorter


class ToolsPolicy(FreePolicy):
    prompt, notices = "system_tools.jinja", "notice_tools.jinja"

    def decoding(self, tools: Sequence[Tool], may_answer: bool) -> Decoding:
        return Decoding(functions=tuple(map(as_function, self._tools)), may_call=bool(tools))

    def steps(self, reply: Reply) -> list[Step]:
        reasoning, said = _split(reply.text)
        message = dict(reply.message) or {"content": reply.text}
        if calls := message.get("tool_calls"):
            actions = [
                as_action(call["function"]["name"], call["function"]["arguments"], self._tools) for call in calls
            ]
            message["tool_calls"] = list(map(_with_valid_json, calls))
        elif _TAGS.search(said):
            return [Step(*read_turn(reply), message=message)]
        elif reply.truncated:
            actions = [None]
        elif not said:  # a server that parses reasoning leaves a call in it if </think> is missing
            reasoning, actions = written_calls(reasoning, self._tools)
        else:
            said, actions = written_calls(said, self._tools)
            if not actions:
                said, answer = _notes_and_answer(said)
                actions = [Action(ANSWER, answer) if answer else None]
        first, *others = actions or [None]
        thought = re.sub("</?think>", "", f"{reasoning}\n\n{said}").strip()
        return [Step(thought, first, message=message), *(Step("", other, same_turn=True) for other in others)]

    def draft(self, text: str) -> tuple[str, str]:
        reasoning, said = _split(text)
        if _TAGS.search(said):
            return read_draft(text)
        if said.startswith(("<", "{", "`")):  # perhaps a call
            return reasoning, ""
        notes, answer = _notes_and_answer(said)
        is_answer = len(answer) > _SURELY_AN_ANSWER or cited_ids(answer) or answer != said
        return f"{reasoning}\n\n{notes if is_answer else said}".strip(), answer if is_answer else ""

    @staticmethod
    def messages(
        episode: Trajectory,
        pictures: Pictures,
        in_view: Collection[str] | None = None,
        steps: Iterable[Step] | None = None,
    ) -> list[Message]:
        turns: list[list[Step]] = []
        for step in episode.steps if steps is None else steps:
            turns.append([*(turns.pop() if step.same_turn else ()), step])
        later = (message for turn in turns for message in _turn_messages(episode, turn, pictures, in_view))
        return [*opening(episode, pictures, in_view), *later]

    @classmethod
    def wording(cls, tools: Sequence[Tool], settings: AgentSettings, given: bool) -> list[object]:
        return [*super().wording(tools, settings, given), *map(as_function, tools)]


def in_tags(episode: Trajectory, tools: Sequence[Tool], settings: AgentSettings) -> Trajectory:
    """The episode with the prompt and the corrections of the free policy, to train a student that writes tags."""
    ours, theirs = (Rules(tools, settings, policy.notices) for policy in (ToolsPolicy, FreePolicy))

    def reworded(step: Step) -> Step:
        for name in NOTICES if step.notice else ():
            step = replace(step, notice=step.notice.replace(ours.notice(name), theirs.notice(name)))
        return step

    system = FreePolicy.system_prompt(tools, settings, bool(episode.given))
    return replace(episode, system=system, steps=tuple(map(reworded, episode.steps)))


def _turn_messages(
    episode: Trajectory, turn: Sequence[Step], pictures: Pictures, in_view: Collection[str] | None
) -> Iterator[Message]:
    """The reply as it came, a tool message for each call, and then the images, which OpenAI refuses in those."""
    fields = {name: value for name, value in (turn[0].message or {}).items() if name not in ("content", "refusal")}
    content = (turn[0].message or {}).get("content", "")
    yield Message("assistant", (content or ("" if "tool_calls" in fields else "(nothing)"),), fields)
    if "tool_calls" not in fields:
        yield user_message(
            part for step in turn for one in response(episode, step, pictures, in_view) for part in one.parts
        )
        return
    for call, step in zip(fields["tool_calls"], turn, strict=True):
        yield Message("tool", (_listing(episode, step),), {"tool_call_id": call["id"]})
    if parts := [part for step in turn if step.result for part in shown(episode, step.result.views, pictures, in_view)]:
        yield user_message(["<tool_output>\n", *parts, "</tool_output>"])


def _listing(episode: Trajectory, step: Step) -> str:
    """What a call's own message says: which results follow, and from which documents."""
    if not (result := step.result):
        return step.notice
    titles = {hit.doc: hit.title for other in episode.searches if other.result for hit in other.result.hits}
    ids: dict[str, list[str]] = {}
    for view in result.views:
        ids.setdefault(view.doc, []).append(view.id)
    lines = [f"{', '.join(names)} from “{as_text(titles.get(doc) or doc)}”" for doc, names in ids.items()]
    return "\n".join(
        filter(None, ["The next message shows:" if lines else "", *lines, as_text(result.note), step.notice])
    )


def _split(text: str) -> tuple[str, str]:
    """A reply's reasoning, and what it says after that."""
    end = reasoning_end(text) or (len(text) if text.startswith("<think>") else 0)
    return re.sub("</?think>", "", text[:end]).strip(), text[end:].strip()


def _notes_and_answer(said: str) -> tuple[str, str]:
    notes, *answer = _ANSWER_LABEL.split(said, maxsplit=1)
    if answer and (not notes or _NOTES.match(notes) or cited_ids(answer[0])):
        return notes, answer[0]
    return (said, "") if _NOTES.match(said) else ("", said)


def _with_valid_json(call: dict[str, Any]) -> dict[str, Any]:
    """Empties arguments that are no JSON object. A server would refuse every later request that holds them."""
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(call["function"]["arguments"]), dict):
            return call
    return call | {"function": call["function"] | {"arguments": "{}"}}
