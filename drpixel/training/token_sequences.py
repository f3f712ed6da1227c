"""Turns an example into the messages that the agent would send, and those into tokens with weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from drpixel.agent.page_images import question_picture
from drpixel.agent.trajectory import Display
from drpixel.errors import DrpixelError, UsageError
from drpixel.models.chat import Message, Part
from drpixel.storage import filesystem, storage_errors
from drpixel.training.example import IMAGE, Example, Turn
from drpixel.training.jsonl import ExampleFile

if TYPE_CHECKING:
    from drpixel.models.chat.template import ChatTemplate, Prompt


class Unusable(DrpixelError):
    """This example cannot be scored or trained on. The others can."""


@dataclass(frozen=True)
class Weighted:
    prompt: "Prompt"
    weights: list[float]  # of the loss on predicting each token


def load_picture(uri: str, max_pixels: int) -> bytes:
    """Reads an image, and resizes it as the agent would for `max_pixels`."""
    with storage_errors(f"read {uri}"):  # an outage is no fault of the example's, and must not cost it
        try:
            return question_picture(filesystem(uri).cat_file(uri), Display(max_pixels))
        except (FileNotFoundError, IsADirectoryError):
            raise Unusable(f"Its image {uri} does not exist.") from None
        except UsageError as error:
            raise Unusable(f"{uri}: {error}") from None


def load_pictures(example: Example, file: ExampleFile, max_pixels: int) -> list[bytes]:
    if (marks := sum(turn.image_count for turn in example.messages)) != len(example.images):
        raise Unusable(f"It has {marks} {IMAGE} marks and {len(example.images)} images.")
    loaded = {image: load_picture(file.resolve(image), max_pixels) for image in dict.fromkeys(example.images)}
    return [loaded[image] for image in example.images]


def as_messages(turns: Sequence[Turn], pictures: Sequence[bytes]) -> list[Message]:
    """A chat message for each turn. A tool's result is a user's message, as it is at inference."""
    images = iter(pictures)

    def parts(turn: Turn) -> Iterator[Part]:
        first, *rest = turn.content.split(IMAGE) if turn.image_count else [turn.content]
        yield first
        for text in rest:
            yield from (next(images), text)

    return [Message("user" if turn.role == "tool" else turn.role, tuple(filter(None, parts(turn)))) for turn in turns]


def encode(template: "ChatTemplate", messages: Sequence[Message], max_tokens: int) -> "Prompt":
    prompt = template.encode(messages, for_reply=False)
    if len(prompt.ids) > max_tokens:  # any cut would lose the answer, or what it rests on
        raise Unusable(f"It has {len(prompt.ids):,} tokens, and the limit is {max_tokens:,}.")
    return prompt


def weighted(template: "ChatTemplate", example: Example, pictures: Sequence[bytes], max_tokens: int) -> Weighted:
    """Tokenises and weighs an example. Adjacent assistant messages are one turn, whose end has the last's weight."""
    turns: list[Turn] = []
    spans: list[tuple[int, int, int, float]] = []  # a turn, its characters, and their weight
    for by_assistant, group in groupby(example.messages, lambda turn: turn.role == "assistant"):
        if not by_assistant:
            turns += group
            continue
        text = ""
        for piece in group:
            spans.append((len(turns), len(text), len(text := text + piece.content), piece.loss_scale or 0.0))
        turns.append(Turn("assistant", text))
    prompt = encode(template, as_messages(turns, pictures), max_tokens)
    weights = [0.0] * len(prompt.ids)
    for turn, start, end, weight in spans:
        if tokens := prompt.span(turn, start, end):
            stop = tokens.stop + len(template.end_of_turn) * (end == len(turns[turn].content))
            weights[tokens.start : stop] = [weight] * (stop - tokens.start)
    return Weighted(prompt, weights)
