"""Writes the body of a request to an OpenAI-compatible endpoint."""

from collections.abc import Collection, Sequence
from typing import Any

import pybase64

from drpixel.config.chat import ChatSettings
from drpixel.models.chat.compact_images import compact
from drpixel.models.chat.messages import Decoding, JsonSchema, Message, Part

OPTIONAL = (
    *("max_tokens", "stop", "temperature", "top_p", "top_k", "presence_penalty", "seed", "logprobs"),
    *("response_format", "tool_choice", "stream", "stream_options", "chat_template_kwargs", "cache_control"),
)
"""The fields that some model refuses, and that a reply is usable without."""


def request_body(
    settings: ChatSettings, messages: Sequence[Message], decoding: Decoding, refused: Collection[str]
) -> dict[str, Any]:
    body: dict[str, Any] = {
        "model": settings.model,
        "messages": [_message(message, settings.exact_images) for message in messages],
        "max_completion_tokens" if "max_tokens" in refused else "max_tokens": decoding.max_tokens
        or settings.max_tokens,
        "stop": list(decoding.stop) or None,
        "temperature": settings.temperature if decoding.temperature is None else decoding.temperature,
        "top_p": settings.top_p,
        "top_k": settings.top_k,
        "presence_penalty": settings.presence_penalty,
        "seed": decoding.seed,
        "logprobs": decoding.logprobs or None,
        "tools": [{"type": "function", "function": function} for function in decoding.functions] or None,
        "tool_choice": "none" if decoding.functions and not decoding.may_call else None,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if isinstance(decoding.constraint, JsonSchema):
        named = {"name": "reply", "schema": decoding.constraint.schema, "strict": True}
        body["response_format"] = {"type": "json_schema", "json_schema": named}
    body |= settings.extra_body
    if "qwen" in settings.model.lower():  # its template drops earlier reasoning, which also defeats the prefix cache
        body["chat_template_kwargs"] = {"preserve_thinking": True} | (body.get("chat_template_kwargs") or {})
    if "claude" in settings.model.lower() and "cache_control" not in refused:
        _mark_for_caching(body["messages"])
    if "stream" in refused or not body["stream"]:
        body["stream_options"] = None
    return {name: value for name, value in body.items() if value is not None and name not in refused}


def _message(message: Message, exact: bool) -> dict[str, Any]:
    content = [_part(part, exact) for part in message.parts] if message.images else message.text
    return {
        "role": message.role,
        "content": content or (None if "tool_calls" in message.fields else ""),
    } | message.fields


def _part(part: Part, exact: bool) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    kind, data = ("image/png", part) if exact else compact(part)
    return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{pybase64.b64encode_as_string(data)}"}}


def _mark_for_caching(messages: list[dict[str, Any]]) -> None:
    """Marks the ends of the last two requests. Behind a router, Claude caches only up to a mark; others need none."""
    ends = [place for place, after in enumerate([*messages[1:], None]) if not after or after["role"] == "assistant"]
    for message in (messages[place] for place in ends[-2:]):
        if isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
        for part in [part for part in message["content"] if part.get("text", "").strip()][-1:]:
            part["cache_control"] = {"type": "ephemeral"}
