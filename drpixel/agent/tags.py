"""The paper's protocol: a turn is `<think>...</think>`, then one `<call_tool>` or `<answer>`."""

import json
import re
from contextlib import suppress

from drpixel.agent.trajectory import ANSWER, Action
from drpixel.models.chat import Reply

CLOSINGS = ("</call_tool>", "</answer>")
# A server applies stop strings inside the reasoning too, where a closing tag alone may be only a thought.
STOP = tuple(f"</call_tool>{gap}<tool_output>" for gap in ("", "\n", "\n\n"))
NOT_FOUND = "NOT FOUND"

_TAG = r"(?=\s*/?\s*(?:think|call_tool|answer|tool_output|page|region|chunk|cite|image)\b)"
_INVENTED_OUTPUT = re.compile(r"(?<=</call_tool>)\s*<tool_output>")
_OPENING = re.compile(r"""<answer>|<call_tool\s+name\s*=\s*["']?(\w+)["']?([^<>]*)>""")
_CLOSING = re.compile("|".join(CLOSINGS))
_KEYWORD = re.compile(r"""query\s*[=:]\s*(["'])(.*)\1""", re.DOTALL)
_NOT_FOUND = re.compile(
    rf"^\W*(?:{NOT_FOUND}\b|(?i:not[ _]found)(?=[*_`]*\s*(?:$|[\n.:;,(—-])))[*_`]*[\s.:;,—–-]*"
    rf"|(?:(?<=[.!?])\s|\n)[*_`]*{NOT_FOUND}[\s.*_`]*$"
)


def as_text(text: str) -> str:
    """Escapes the protocol's tags in text from a user or a document."""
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
    """Reads the reasoning of a reply, and the first action after it. What follows that action is dropped."""
    text = _INVENTED_OUTPUT.split(reply.text, maxsplit=1)[0]
    start = reasoning_end(text)
    if not text[start:].strip():  # a server that parses reasoning leaves the action in it if </think> is missing
        text, start = text.replace("</think>", ""), 0
    if reply.truncated and not start and not _INVENTED_OUTPUT.search(reply.text):
        return _untagged(text), None  # it was cut off while reasoning, so any action in it is only a thought
    openings = list(_OPENING.finditer(text, start))
    if not openings:
        return _untagged(text), None
    # Where nothing marks the end of the reasoning, an answer that is followed by another action was part of it.
    decided = start or (openings[0][1] and not text.lstrip().startswith("<think>"))
    closing = _CLOSING.search(text, (openings[0] if decided else openings[-1]).end())
    end = closing.start() if closing else len(text)
    opening = [opening for opening in openings if opening.end() <= end][-1]
    # Endpoints strip the stop string, so a missing closing tag is a fault only in a reply that was cut short.
    if reply.truncated and not closing:
        return _untagged(text), None
    body = text[opening.end() : end].strip()
    name = opening[1] or ANSWER
    argument = body if name == ANSWER else _unwrap(body or opening[2].strip(" /"))
    return _untagged(text[: opening.start()]), Action(name, argument) if argument else None


def read_draft(text: str) -> tuple[str, str]:
    """The reasoning and the answer of a reply that is still being written."""
    text = re.sub(r"<[^<>]{0,40}$", "", text)  # what may become a tag
    start = reasoning_end(text)
    if not start and text.startswith("<think>"):
        return _untagged(text), ""
    opening = _OPENING.search(text, start)
    is_answer = opening and not opening[1] and (start or not opening.start())
    answer = _CLOSING.split(text[opening.end() :])[0].lstrip() if opening and is_answer else ""
    return _untagged(text[: opening.start()] if opening else text), answer


def reasoning_end(text: str) -> int:
    """Where the reasoning ends, which may itself mention its tags; 0 if nothing closes it."""
    depth, end = int(not text.lstrip().startswith("<think>")), 0  # a chat template may have written the first tag
    for tag in re.finditer("<(/?)think>", text):
        depth, end = (depth - 1, tag.end()) if tag[1] else (depth + 1, end)
        if not depth:
            break
    return end


def _untagged(thought: str) -> str:
    return re.sub("</?think>", "", thought).strip()


def _unwrap(argument: str) -> str:
    """Extracts a tool's argument from the JSON or `query="..."` that some models wrap it in."""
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


def says_not_found(answer: str) -> bool:
    return bool(_NOT_FOUND.search(answer))


def without_not_found(answer: str) -> str:
    """What the model says beside NOT FOUND: why, or the part that it did find."""
    return _NOT_FOUND.sub("", answer).strip()
