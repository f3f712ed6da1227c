"""The paper's protocol: a turn is `<think>...</think>`, then one `<call_tool>` or `<answer>`."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from drpixel.agent.trajectory import ANSWER, Action
from drpixel.models.chat import Grammar, Reply

STOP = ("</call_tool>", "</answer>")
NOT_FOUND = "NOT FOUND"
VIEW_ID = r"\b[PG]\d+_\d+\b"

_TAG = r"(?=\s*/?\s*(?:think|call_tool|answer|tool_output|page|region|chunk|cite|image)\b)"
_THOUGHT = re.compile(r"\s*(?:<think>)?((?:(?!<think>|<tool_output>).)*?)</think>", re.DOTALL)
_OPENING = re.compile(r"""<answer>|<call_tool\s+name\s*=\s*["']?(\w+)["']?([^<>]*)>""")
_CLOSING = re.compile("|".join(STOP))
_KEYWORD = re.compile(r"""query\s*[=:]\s*(["'])(.*)\1""", re.DOTALL)
_IDS = rf"{VIEW_ID}(?:[,; ]+{VIEW_ID})*"
_CITATION = re.compile(rf" ?(?:\[{_IDS}\]|\({_IDS}\))|</?cite\b[^<>]*>")


def as_text(text: str) -> str:
    """Text from a user or a document, unable to open or close the protocol's tags."""
    return re.sub(f"<{_TAG}", "&lt;", text, flags=re.IGNORECASE)


def write_thought(thought: str) -> str:
    return f"<think>\n{thought}\n</think>\n\n"


def write_action(action: Action) -> str:
    if action.name == ANSWER:
        return f"<answer>{action.argument}</answer>"
    return f'<call_tool name="{action.name}">{action.argument}</call_tool>'


def write_turn(thought: str, action: Action | None) -> str:
    if action is None:
        return write_thought(thought).rstrip()
    return (write_thought(thought) if thought else "") + write_action(action)


def read_turn(reply: Reply) -> tuple[str, Action | None]:
    """The reasoning and the first action. What follows that action is invented, and dropped."""
    text = reply.text
    thought = _THOUGHT.match(text)
    start = thought.end() if thought else 0
    if not text[start:].strip():  # a server that parses reasoning leaves the action in it if </think> is missing
        text, start = text.replace("</think>", ""), 0
    closing = _CLOSING.search(text, start)
    end = closing.start() if closing else len(text)
    openings = list(_OPENING.finditer(text, start, end))
    # Endpoints strip the stop string, so a missing closing tag is a fault only in a reply that was cut short.
    if not openings or (reply.truncated and not closing):
        return _untagged(text[:end]), None
    opening = openings[-1]
    body = text[opening.end() : end].strip()
    name = opening[1] or ANSWER
    argument = body if name == ANSWER else _unwrap(body or opening[2].strip(" /"))
    return _untagged(text[: opening.start()]), Action(name, argument) if argument else None


def _untagged(thought: str) -> str:
    return re.sub("</?think>", "", thought).strip()


def _unwrap(argument: str) -> str:
    """Models wrap an argument in JSON or in `query="..."`."""
    if keyword := _KEYWORD.fullmatch(argument):
        return keyword[2].strip()
    with suppress(ValueError, RecursionError):
        value = json.loads(argument)
        if isinstance(value, dict):
            value = value.get("arguments", value)
        if isinstance(value, dict):
            value = value.get("query", list(value.values()))
        if isinstance(value, list):
            return " ".join(map(str, value)).strip()
        if isinstance(value, str):
            return value.strip()
    return argument


def cited_ids(text: str) -> list[str]:
    return re.findall(VIEW_ID, text)


def without_citations(answer: str) -> str:
    return _CITATION.sub("", answer).strip()


def says_not_found(answer: str) -> bool:
    return bool(re.match(rf"\W*(?:{NOT_FOUND}\b|(?i:not[ _]found)\s*(?:$|[.:;,(—-]))", answer))


def turn_grammar(tools: Sequence[str], may_answer: bool) -> Grammar:
    """The turns that the loop would accept, within lengths that stop a weak model from rambling."""
    actions = [rf'<call_tool name="{name}">[^<\s][^<\n]{{0,200}}<\/call_tool>' for name in tools]
    if may_answer:
        actions.append(r"<answer>[^<\s][^<]{0,400}<\/answer>")
    return Grammar(rf"start: / ?(<think>[^<]{{0,600}}<\/think>\s{{0,2}})?({'|'.join(actions)})/")
