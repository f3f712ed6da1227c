"""Tells what an endpoint's error means, and so whether to ask again, ask differently or give up.

No status or code is common to the servers, so most errors are told apart by their words.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from drpixel.config.chat import ChatSettings
from drpixel.errors import first_line
from drpixel.models.chat.api_keys import refusal_advice
from drpixel.models.chat.messages import ChatError, ContextOverflow, NoFunctions, OverQuota, Refused
from drpixel.models.chat.request_body import OPTIONAL

_TOO_LARGE = (
    r"context[ _](length|size|window)|maximum model length|(prompt|input) is too long|request.{0,20}too large"
    r"|(too many|number of|more than \d+|at most [1-9]\d*) (?!completion)(\w+ )?(image|token)"
    r"|token count|input tokens exceed"
)
_UNSUPPORTED = (
    r"unsupported|(not|n't) support|unknown|unrecognized|not (permitted|allowed|enabled)|deprecated"
    r"|must be verified|cannot both"
)
_NO_FUNCTIONS = r"enable-auto-tool-choice|--jinja|support tool|(tools?|function)\b[^.]*\bnot (supported|enabled)"
_NO_CREDIT = r"insufficient_quota|credit balance|insufficient (credits|balance)|PerDay|key limit|usage limits"
_FILTERED = r"content_filter|content_policy|content management policy|flagged"
_OTHER_NAMES = {"presence_penalty": "penalty"}  # Gemini: "Penalty is not enabled for this model"
_ADVICE = {
    r"max_(completion_)?tokens": "change the setting max_tokens",
    r"image|multi-?modal|vision": "name a model that takes images",
}


class Transient(ChatError):
    """A failure that may pass, so the request is worth repeating."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class FieldsRefused(ChatError):
    """The endpoint refused fields that the request can do without."""

    def __init__(self, message: str, names: Collection[str] = ()) -> None:
        super().__init__(message)
        self.names = names


@dataclass(frozen=True)
class Failure:
    """An error as the endpoint reported it: with an HTTP status, inside a 200 reply, or in mid-stream."""

    status: int
    error: Any  # its JSON, or its text
    retry_after: float | None = None

    @staticmethod
    def within(chunk: dict[str, Any]) -> "Failure | None":
        """The error in a chunk or a body that came with status 200. One without a status counts as the server's."""
        choice = (chunk.get("choices") or [{}])[0]
        error = chunk.get("error") or choice.get("error") or (chunk.get("object") == "error" and chunk)
        if not error and choice.get("finish_reason") != "error":
            return None
        code = str(error.get("code")) if isinstance(error, dict) else ""
        return Failure(int(code) if code.isdecimal() else 400 if "invalid_request" in str(error) else 502, error or "")

    @property
    def words(self) -> str:
        error = self.error
        while isinstance(error, dict | list) and error:  # Gemini wraps it in a list, and OpenRouter in its own error
            if isinstance(error, list):
                error = error[0]
            elif inner := error.get("error") or (error.get("metadata") or {}).get("raw") or error.get("message"):
                error = inner
            else:
                break
        return " ".join(str(error).split()) or "no reason"

    def as_error(self, settings: ChatSettings, host: str, key: str, body: dict[str, Any]) -> ChatError:
        status, whole = self.status, json.dumps(self.error)
        said = first_line(self.words.replace(key, "***") if key else self.words)
        answered = f"The endpoint at {host} answered {status} for {settings.model} ({said})"

        def says(pattern: str) -> bool:
            return bool(re.search(pattern, self.words, re.IGNORECASE))

        if status == 402 or re.search(_NO_CREDIT, whole, re.IGNORECASE):
            return ChatError(f"The account at {host} has used up its credit or quota ({said}); add to it.")
        if status < 429 and re.search(_FILTERED, whole):
            return Refused(f"The content filter at {host} stopped the request ({said}).")
        if status == 429 and says("request too large"):  # OpenAI, of one that alone is over a minute's quota
            return OverQuota(f"The request is too large for {host}: {said}.")
        if status == 413 or (status in (400, 422) and says(_TOO_LARGE)):
            return ContextOverflow(f"The request is too large for {host}: {said}.")
        sent = [name for name in OPTIONAL if name in body or name == "cache_control"]
        named = [name for name in sent if says(_OTHER_NAMES.get(name, rf"\b{name}\b"))]
        if status in (400, 403, 404, 422) and named and says(_UNSUPPORTED):
            return FieldsRefused(f"{answered}; leave that setting out.", named)
        if "tools" in body and (says(_NO_FUNCTIONS) or (status < 429 and says(r"\btools\b") and says(_UNSUPPORTED))):
            return NoFunctions(f"{answered}; use agent.style=free.")
        if status in (401, 403) or says("api key not valid|valid api key"):  # it may quote part of the key
            return ChatError(f"The endpoint at {host} refused access ({status}); {refusal_advice(settings)}.")
        if (status in (408, 409, 429) or status >= 500) and not says("image input is not supported"):  # llama.cpp's 500
            delay = re.search(r"retryDelay\W+(\d+)", whole)  # Gemini sends no Retry-After
            return Transient(f"{answered}; try again later.", int(delay[1]) + 1 if delay else self.retry_after)
        words = said.replace(settings.model, "")
        advice = (text for cause, text in _ADVICE.items() if re.search(rf"\b({cause})", words, re.IGNORECASE))
        return ChatError(f"{answered}; " + next(advice, "check the model's name and the base URL") + ".")
