"""Reads and writes examples as JSONL, in the layout of the paper's released files."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from pydantic import TypeAdapter, ValidationError

from drpixel.agent.citations import without_citations
from drpixel.errors import DrpixelError
from drpixel.storage import absolute, filesystem, is_remote, storage_errors, write_whole
from drpixel.training.example import Example

_JSON = TypeAdapter(Example)


@dataclass(frozen=True)
class ExampleFile:
    uri: str

    @staticmethod
    def at(location: str | os.PathLike[str], *names: str) -> "ExampleFile":
        """The file at `location`, or if that is a folder, the first of `names` that is in it."""
        uri = absolute(location)
        with storage_errors(f"read {uri}"):
            paths = [f"{uri}/{name}" for name in names] if filesystem(uri).isdir(uri) else [uri]
            return ExampleFile(next(filter(filesystem(uri).exists, paths), paths[0]))

    @property
    def folder(self) -> str:
        return self.uri.rpartition("/")[0]

    def read(self) -> dict[int, Example]:
        """Reads the examples, by line number."""
        with storage_errors(f"read {self.uri}"), filesystem(self.uri).open(self.uri, "r", encoding="utf-8-sig") as file:
            examples = {number: self._parse(number, line) for number, line in enumerate(file, 1) if line.strip()}
        if not examples:
            raise DrpixelError(f"{self.uri} holds no trajectories.")
        return examples

    def write(self, examples: Iterable[Example]) -> None:
        write_whole(self.uri, (_JSON.dump_json(example, exclude_none=True) + b"\n" for example in examples))

    def resolve(self, image: str) -> str:
        return image if is_remote(image) or os.path.isabs(image) else f"{self.folder}/{image}"

    def moved(self, examples: Iterable[Example], to: "ExampleFile") -> Iterator[Example]:
        """Yields the examples with image paths that are valid from the file `to`.

        If an example's first image does not exist, its paths are meant for another machine, and stay.
        """
        for example in examples:
            paths = tuple(map(self.resolve, example.images))
            moves = to.folder != self.folder and paths and filesystem(paths[0]).exists(paths[0])
            yield replace(example, images=paths) if moves else example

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
        return with_parts(example)


def with_parts(example: Example) -> Example:
    """Finds the reasoning, the searches and the answer in a record that does not name them, such as a released one."""
    turns = list(example.messages)
    for place, (turn, reply) in enumerate(zip_longest(example.messages, example.messages[1:])):
        if turn.role == "assistant" and (turn.reasoning is None or not turn.content.startswith(turn.reasoning)):
            thought, tag, rest = turn.content.partition("</think>")
            reasoning = thought + tag if tag and not thought.lstrip().startswith("<call_tool") else ""
            got_result = reply and (reply.role == "tool" or reply.content.lstrip().startswith("<tool_output>"))
            calls_tool = "<call_tool" in (rest if reasoning else turn.content)
            is_search = turn.cf_query is not None or (calls_tool and got_result)
            turns[place] = replace(turn, reasoning=reasoning, is_search=bool(reply and is_search))
    answer = example.answer
    if not answer or answer not in without_citations(turns[-1].call):  # it may have been edited
        found = re.search(r"<answer>(.*?)(?:</answer>|$)", turns[-1].call, re.DOTALL)
        answer = found and without_citations(found[1])
    return replace(example, messages=tuple(turns), answer=answer)


def as_json(example: Example) -> bytes:
    """An example as JSON, without the fields that are derived from its text. Keys of stored work are made from it."""
    derived: Any = {"answer": True, "messages": {"__all__": {"reasoning", "is_search"}}}
    return _JSON.dump_json(example, exclude_none=True, exclude=derived)


def name_of(line: int, example: Example) -> str:
    return f"line {line}" + (f" ({example.id})" if example.id is not None else "")
