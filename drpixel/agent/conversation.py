"""Writes an episode as chat messages, in the tags of the protocol."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator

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

    def show(views: Iterable[View]) -> Iterator[Part]:
        for view in views:
            kind = "chunk" if view.text is not None else "region" if view.box else "page"
            page = view.page - 1 + episode.display.count_pages_from
            yield f"<{kind} id={view.id} doc={_attribute(view.doc)} page={page}>"
            if in_view is not None and view.id not in in_view:
                yield "(removed to make room)"
            else:
                yield pictures(view) if view.text is None else f"{as_text(view.text)}</chunk>"
            yield "\n"

    image = [episode.image] if episode.image else []
    messages = [Message("system", (episode.system,)), _user([*show(episode.given), *image, as_text(episode.question)])]
    for step in episode.steps if steps is None else steps:
        messages.append(Message("assistant", (write_turn(step.thought, step.action),)))
        if result := step.result:
            note = f"{as_text(result.note)}\n" if result.note else ""
            notice = f"\n{step.notice}" if step.notice else ""
            messages.append(_user(["<tool_output>\n", *show(result.views), note, "</tool_output>", notice]))
        elif step.notice:
            messages.append(_user([step.notice]))
    return messages


def reading(episode: Trajectory, views: Iterable[View], pictures: Pictures) -> list[Message]:
    """A guided model's whole prompt: the evidence and the question, in the form it was trained on."""
    evidence = [pictures(view) if view.text is None else f"{view.text}\n\n" for view in views]
    image = [episode.image] if episode.image else []
    return [_user([*image, *evidence, render("reading.jinja", question=episode.question)])]


def _user(parts: Iterable[Part]) -> Message:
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
SAMPLE = Trajectory("?", steps=(Step("c", Action("d", "e"), result=Result(_VIEWS, note="f"), notice="g"),))
"""A sample episode with every kind of content. Its messages show the fixed wording around a real episode's."""
