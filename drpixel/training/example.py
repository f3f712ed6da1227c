"""A trajectory as training data: its turns as the student is to write them, with their credits or weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from drpixel.agent.citations import without_citations
from drpixel.agent.conversation import dialogue
from drpixel.agent.tags import write_thought
from drpixel.agent.trajectory import Trajectory, View

IMAGE = "<image>"

_Number = Annotated[float, Field(allow_inf_nan=False)]


@dataclass(frozen=True)
class Turn:
    role: Literal["system", "user", "assistant", "tool"]
    content: str  # IMAGE marks an image in a user's or a tool's turn, and is plain text in the others
    cf_query: _Number | None = None  # search credit
    cf_think: _Number | None = None  # reasoning credit
    na_think: _Number | None = None  # likelihood gain
    loss_scale: Annotated[_Number, Field(ge=0)] | None = None
    finds_evidence: bool | None = None  # on the search that first shows a gold page, where that is known
    reasoning: str | None = None  # of an assistant's turn: the start of `content`, through its closing tag
    is_search: bool | None = None  # of an assistant's turn: it called a tool, and got its result

    @property
    def call(self) -> str:
        """The content after the reasoning."""
        return self.content.removeprefix(self.reasoning or "")

    @property
    def reasons(self) -> bool:
        return bool((self.reasoning or "").strip().removeprefix("<think>").removesuffix("</think>").strip())

    @property
    def image_count(self) -> int:
        return self.content.count(IMAGE) if self.role in ("user", "tool") else 0


@dataclass(frozen=True)
class Example:
    messages: tuple[Turn, ...]
    images: tuple[str, ...] = ()  # in order; a relative path starts from the file's folder
    id: str | int | None = None
    gold: str | None = None
    answer: str | None = None  # the last turn's, as bare text

    @property
    def searches(self) -> list[int]:
        """The places of the searches among the messages."""
        return [place for place, turn in enumerate(self.messages) if turn.is_search]

    @property
    def question(self) -> str:
        return next((turn.content for turn in self.messages if turn.role == "user"), "")


def from_trajectory(episode: Trajectory, images: Mapping[str, str], is_gold: Callable[[View], bool] | None) -> Example:
    """Makes an example with every image, even those that left the teacher's context. `images` has paths by view."""
    # Messages carry images as bytes. Here those bytes are their paths.
    messages = dialogue(replace(episode, image=images.get("", "").encode()), lambda view: images[view.id].encode())
    steps, step, unfound = iter(episode.steps), None, True
    turns = []
    for message in messages:
        text = "".join(part if isinstance(part, str) else IMAGE for part in message.parts)
        turn = Turn("tool" if message.role == "user" and step and step.result else message.role, text)
        if message.role == "assistant":
            step = next(steps)
            reasoning = write_thought(step.thought).rstrip() if step.thought or not step.action else ""
            turn = replace(turn, reasoning=reasoning, is_search=step.result is not None)
            if step.result and is_gold:
                finds = unfound and any(map(is_gold, step.result.views))
                turn, unfound = replace(turn, finds_evidence=finds), unfound and not finds
        turns.append(turn)
    paths = tuple(image.decode() for message in messages for image in message.images)
    answer = without_citations(step.action.argument) if step and step.action else None
    return Example(tuple(turns), paths, answer=answer)
