"""Writes an episode as chat messages, in the tags of the protocol."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from drpixel.agent.tags import as_text, write_turn
from drpixel.agent.templates import render
from drpixel.agent.trajectory import Action, Result, Step, Trajectory, View
from drpixel.models.chat import Message, Part

Pictures = Callable[[View], bytes]
"""A function that returns a view's PNG, such as `lambda view: picture(retriever, view, trajectory.display)`."""


def dialogue(
    episode: Trajectory, pictures: Pictures, in_view: Collection[str] | None = None, steps: Iterable[Step] | None = None
) -> list[Message]:
    """The episode as messages: system prompt, question, each step and its result. By default nothing is left out."""
    messages = opening(episode, pictures, in_view)
    for step in episode.steps if steps is None else steps:
        messages.append(Message("assistant", (write_turn(step.thought, step.action),)))
        messages += response(episode, step, pictures, in_view)
    return messages


def opening(episode: Trajectory, pictures: Pictures, in_view: Collection[str] | None) -> list[Message]:
    image = [episode.image] if episode.image else []
    question = user_message([*shown(episode, episode.given, pictures, in_view), *image, as_text(episode.question)])
    return [Message("system", (episode.system,)), question]


def response(episode: Trajectory, step: Step, pictures: Pictures, in_view: Collection[str] | None) -> list[Message]:
    """The user's message that follows a step, with its result or its correction; none after the final answer."""
    if not (result := step.result):
        return [user_message([step.notice])] if step.notice else []
    note = f"{as_text(result.note)}\n" if result.note else ""
    views = shown(episode, result.views, pictures, in_view)
    return [user_message(["<tool_output>\n", *views, note, "</tool_output>", step.notice and f"\n{step.notice}"])]


def shown(
    episode: Trajectory, views: Sequence[View], pictures: Pictures, in_view: Collection[str] | None
) -> Iterator[Part]:
    """Each view's tag, and then its image or its text."""
    gone = [view.id for view in views if in_view is not None and view.id not in in_view]
    for view in views:
        yield tag_of(episode, view)
        if view.id in gone:
            yield "(removed to make room)"
        else:
            yield pictures(view) if view.text is None else f"{as_text(view.text)}</chunk>"
        yield "\n"
    if gone and episode.display.restate_notes:
        # Many chat templates drop the reasoning of earlier turns, and with it all that is left of these pages.
        reader = next((step for step in episode.steps if set(gone) & set(step.in_view)), None)
        if reader and reader.thought:
            yield f"When you saw them, you noted: {as_text(reader.thought)}\n"


def tag_of(episode: Trajectory, view: View) -> str:
    kind = "chunk" if view.text is not None else "region" if view.box else "page"
    return f"<{kind} id={view.id} doc={_attribute(view.doc)} page={view.page - 1 + episode.display.count_pages_from}>"


def reading(episode: Trajectory, views: Iterable[View], pictures: Pictures) -> list[Message]:
    """A guided model's whole prompt: the evidence and the question, in the form it was trained on."""
    evidence = [pictures(view) if view.text is None else f"{view.text}\n\n" for view in views]
    image = [episode.image] if episode.image else []
    return [user_message([*image, *evidence, render("reading.jinja", question=episode.question)])]


def user_message(parts: Iterable[Part]) -> Message:
    joined: list[Part] = []
    for part in parts:
        if joined and isinstance(part, str) and isinstance(joined[-1], str):
            joined[-1] += part
        else:
            joined.append(part)
    return Message("user", tuple(joined))


def _attribute(doc: str) -> str:
    if re.fullmatch(r"[\w.-]+", doc):
        return doc
    return json.dumps(doc, ensure_ascii=False).replace("<", "&lt;").replace(">", "&gt;")


_VIEWS = (View("a", "", 1, id="P0_0"), View("a", "", 1, box=(0, 0, 1, 1), id="P0_1"), View("a", "", 1, text="b"))
SAMPLE = Trajectory(
    "?",
    steps=(
        Step("c", Action("d", "e"), result=Result(_VIEWS, note="f"), notice="g", message={"tool_calls": [{"id": "h"}]}),
    ),
)
"""A sample episode with every kind of content. Its messages show the fixed wording around a real episode's."""
