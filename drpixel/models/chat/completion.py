"""Puts together an endpoint's reply, from the chunks of a stream or from one whole body."""

import json
import secrets
from typing import Any

from drpixel.models.chat.messages import Reply, Usage, valid_unicode

_REASONING = ("reasoning_content", "reasoning")  # DeepSeek, Kimi and llama.cpp; vLLM, Ollama and OpenRouter
_TEXTS = ("content", "refusal", *_REASONING)


class Completion:
    def __init__(self) -> None:
        self.message: dict[str, Any] = {}
        self.finish_reason = ""
        self.fingerprint = ""
        self._usage = Usage()
        self._logprobs: list[float] = []

    def add(self, chunk: dict[str, Any]) -> None:
        self.fingerprint = chunk.get("system_fingerprint") or self.fingerprint
        if counts := chunk.get("usage"):
            cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens")
            self._usage = Usage(counts.get("prompt_tokens") or 0, counts.get("completion_tokens") or 0, cached or 0)
        for choice in chunk.get("choices") or ():
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            self._logprobs += [token["logprob"] for token in (choice.get("logprobs") or {}).get("content") or ()]
            delta = choice.get("delta") or choice.get("message") or {}
            for name in _TEXTS:
                if isinstance(delta.get(name), str):
                    self.message[name] = self.message.get(name, "") + delta[name]
            if delta.get("extra_content"):  # Gemini's thought signature, where it is not on a call
                self.message["extra_content"] = delta["extra_content"]
            for detail in delta.get("reasoning_details") or ():
                _add_detail(self.message.setdefault("reasoning_details", []), detail)
            for call in delta.get("tool_calls") or ():
                _add_call(self.message.setdefault("tool_calls", []), call)

    def text(self) -> str:
        """The reply so far, with any reasoning before it in tags."""
        content = self.message.get("content", "").strip()
        reasoning = next(filter(None, map(self.message.get, _REASONING)), "").strip()
        closing = "\n</think>\n\n" if content or self.finish_reason else ""
        return valid_unicode(f"<think>\n{reasoning}{closing}{content}" if reasoning else content)

    def reply(self) -> Reply:
        for call in self.message.get("tool_calls", ()):
            call.pop("index", None)
            call["id"] = call["id"] or secrets.token_hex(5)[:9]
        message = json.loads(valid_unicode(json.dumps(self.message, ensure_ascii=False)))
        return Reply(self.text(), self._usage, self.finish_reason == "length", tuple(self._logprobs), message)


def _add_call(calls: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Adds a piece to its call. Gemini may give no index, or 0 for every call, so a new id or name starts a call."""
    function = piece.get("function") or {}
    call = next((call for call in reversed(calls) if piece.get("index") in (None, call["index"])), None)
    same_id = call and piece.get("id") and piece["id"] == call["id"]
    if call is None or (not same_id and function.get("name") and call["function"]["name"]):
        call = {"index": piece.get("index"), "id": "", "type": "function", "function": {"name": "", "arguments": ""}}
        calls.append(call)
    call |= {name: value for name, value in piece.items() if value and name != "function"}
    arguments = function.get("arguments") or ""
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    call["function"]["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)


def _add_detail(details: list[dict[str, Any]], piece: dict[str, Any]) -> None:
    """Joins OpenRouter's pieces as its own client does: by their type, until a signature closes the block."""
    name = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    if name and details and details[-1]["type"] == piece["type"] and not details[-1].get("signature"):
        joined = (details[-1].get(name) or "") + (piece.get(name) or "")
        details[-1] |= {key: value for key, value in piece.items() if value} | {name: joined}
    else:
        details.append(dict(piece))
