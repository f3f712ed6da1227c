"""Describes tools as functions, and reads a model's calls of them, also where it has written a call as text."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from drpixel.agent.tools import Tool
from drpixel.agent.trajectory import Action

_XML_CALL = re.compile(r"<function=(\w+)>(.*?)(?:</function>|$)", re.DOTALL)  # Qwen3.5's own form
_XML_PARAMETER = re.compile(r"<parameter=(\w+)>\s*(.*?)\s*</parameter>", re.DOTALL)
_PYTHON_CALL = re.compile(r"^[\[` ]*(?:\w+\.)?(\w+)\((.*)\)[\]` ]*$", re.MULTILINE)
_PYTHON_VALUE = re.compile(r"""(?:(\w+) ?= ?)?("[^"]*"|'[^']*'|[\w.]+)""")
_JSON_CALL = re.compile(r'\{\s*"(?:name|arguments|parameters)"')
_WRAPPER = re.compile(r"(?:<tool_call>|\[TOOL_CALLS\]|```\w*|[\[\s])*$")


def as_function(tool: Tool) -> dict[str, Any]:
    properties = _parameters(tool)
    required = [name for name, schema in properties.items() if not schema.get("description", "").startswith("Optional")]
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"name": tool.name, "description": tool.function_description or tool.description, "parameters": parameters}


def as_action(name: str, arguments: Any, tools: Sequence[Tool]) -> Action | None:
    """A call as the action that the tags would have written; None if it has no arguments that can be read."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments or "{}")
        except (ValueError, RecursionError):
            return None
    if isinstance(arguments, dict):
        order = next((list(_parameters(tool)) for tool in tools if tool.name == name), [])
        arguments = [arguments[key] for key in order if key in arguments] or list(arguments.values())
    values = arguments if isinstance(arguments, list) else [arguments]
    argument = " ".join(str(value) for value in values if value is not None).strip()
    return Action(name, argument) if argument and name != "answer" else None


def written_calls(text: str, tools: Sequence[Tool]) -> tuple[str, list[Action | None]]:
    """The calls in a reply's text, in the forms that a server may fail to parse, and the words before them."""
    names = {tool.name for tool in tools}
    if not (calls := sorted((call for call in _calls(text) if call[1] in names), key=lambda call: call[0])):
        return text, []
    return _WRAPPER.sub("", text[: calls[0][0]]), [as_action(name, arguments, tools) for _, name, arguments in calls]


def _calls(text: str) -> Iterator[tuple[int, str, Any]]:
    for call in _XML_CALL.finditer(text):
        yield call.start(), call[1], dict(_XML_PARAMETER.findall(call[2])) or call[2]
    for call in _PYTHON_CALL.finditer(text):
        values = enumerate(_PYTHON_VALUE.findall(call[2]))
        yield call.start(), call[1], {name or place: value.strip("\"'") for place, (name, value) in values}
    for start in _JSON_CALL.finditer(text):
        with suppress(ValueError, RecursionError):
            value = json.JSONDecoder().raw_decode(text, start.start())[0]
            yield start.start(), str(value.get("name")), value.get("arguments", value.get("parameters"))


def _parameters(tool: Tool) -> dict[str, dict[str, Any]]:
    if tool.parameters:
        return dict(tool.parameters)
    if tool.argument.isidentifier():
        return {tool.argument: {"type": "string"}}
    return {"argument": {"type": "string", "description": tool.argument}}
