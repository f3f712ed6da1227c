"""A trajectory as training data, in the layout of the paper's released files. Every stage reads and writes it."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from drpixel.errors import DrpixelError
from drpixel.storage import absolute, filesystem, is_remote, storage_errors, write_whole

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

    @property
    def parts(self) -> tuple[str, str]:
        """The reasoning, through its closing tag, and the rest."""
        thought, tag, rest = self.content.partition("</think>")
        return (thought + tag, rest) if tag and not thought.lstrip().startswith("<call_tool") else ("", self.content)

    @property
    def reasons(self) -> bool:
        return bool(re.sub("</?think>", "", self.parts[0]).strip())

    @property
    def image_count(self) -> int:
        return self.content.count(IMAGE) if self.role in ("user", "tool") else 0


@dataclass(frozen=True)
class Example:
    messages: tuple[Turn, ...]
    images: tuple[str, ...] = ()  # in order; a relative path starts from the file's folder
    id: str | int | None = None
    gold: str | None = None

    @property
    def searches(self) -> list[int]:
        """The places of the turns that called a tool and got its result."""
        return [
            place
            for place, (turn, reply) in enumerate(zip(self.messages, self.messages[1:], strict=False))
            if turn.role == "assistant"
            and (turn.cf_query is not None or ("<call_tool" in turn.parts[1] and _is_result(reply)))
        ]

    @property
    def question(self) -> str:
        return next((turn.content for turn in self.messages if turn.role == "user"), "")


def _is_result(turn: Turn) -> bool:
    return turn.role == "tool" or (turn.role == "user" and turn.content.lstrip().startswith("<tool_output>"))


_JSON = TypeAdapter(Example)


@dataclass(frozen=True)
class ExampleFile:
    uri: str

    @staticmethod
    def at(location: str | os.PathLike[str], *names: str) -> "ExampleFile":
        """A file, or in a run's folder the first of `names` that is there."""
        uri = absolute(location)
        with storage_errors(f"read {uri}"):
            paths = [f"{uri}/{name}" for name in names] if filesystem(uri).isdir(uri) else [uri]
            return ExampleFile(next(filter(filesystem(uri).exists, paths), paths[0]))

    @property
    def folder(self) -> str:
        return self.uri.rpartition("/")[0]

    def read(self) -> dict[int, Example]:
        """By line number."""
        with storage_errors(f"read {self.uri}"), filesystem(self.uri).open(self.uri, "r", encoding="utf-8-sig") as file:
            examples = {number: self._parse(number, line) for number, line in enumerate(file, 1) if line.strip()}
        if not examples:
            raise DrpixelError(f"{self.uri} holds no trajectories.")
        return examples

    def write(self, examples: Iterable[Example]) -> None:
        write_whole(self.uri, (as_json(example) + b"\n" for example in examples))

    def resolve(self, image: str) -> str:
        return image if is_remote(image) or os.path.isabs(image) else f"{self.folder}/{image}"

    def moved(self, examples: Iterable[Example], to: "ExampleFile") -> Iterator[Example]:
        """The examples with their images named so that they are found from another file."""
        for example in examples:
            yield example if to.folder == self.folder else replace(example, images=self._followed(example.images))

    def _followed(self, images: tuple[str, ...]) -> tuple[str, ...]:
        """Paths that lead nowhere from here are meant for another machine, and stay."""
        found = images and filesystem(first := self.resolve(images[0])).exists(first)
        return tuple(map(self.resolve, images)) if found else images

    def _parse(self, number: int, line: str) -> Example:
        try:
            example = _JSON.validate_python(json.loads(line))
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "the record"
            raise DrpixelError(f"{self.uri}, line {number}, is not a trajectory ({where}: {fault['msg']}).") from None
        except ValueError as error:
            raise DrpixelError(f"{self.uri}, line {number}, is not JSON ({error}); give one record a line.") from None
        if not example.question or example.messages[-1].role != "assistant":
            raise DrpixelError(f"{self.uri}, line {number}, must have a question, and end with the assistant's answer.")
        return example


def as_json(example: Example) -> bytes:
    return _JSON.dump_json(example, exclude_none=True)


def name_of(line: int, example: Example) -> str:
    return f"line {line}" + (f" ({example.id})" if example.id is not None else "")
