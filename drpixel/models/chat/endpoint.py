"""Any OpenAI-compatible endpoint, through the official SDK, whose retries honour Retry-After."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai
import pybase64

from drpixel.config.chat import ChatSettings
from drpixel.errors import UsageError, first_line
from drpixel.models.chat.api_keys import drop_account_headers, key_variable, refusal_advice
from drpixel.models.chat.messages import (
    PLAIN,
    ChatError,
    ContextOverflow,
    Decoding,
    Grammar,
    Message,
    OverQuota,
    Part,
    Reply,
    Usage,
    valid_unicode,
)

# No status or code is common to the servers, so their refusals are told apart by their words.
_TOO_LARGE = re.compile(
    r"context[ _](length|size|window)|maximum model length|(prompt|input) is too long|request.{0,20}too large"
    r"|(too many|number of|more than \d+|at most [1-9]\d*) (?!completion)(\w+ )?(image|token)"
    r"|token count|input tokens exceed",
    re.IGNORECASE,
)
_UNSUPPORTED = re.compile(r"unsupported|(not|n't) support|unknown|unrecognized|not (permitted|allowed)", re.IGNORECASE)
# Reasoning models refuse some of these, and hosted ones the last. A reply is usable without them.
_OPTIONAL = ("max_tokens", "stop", "temperature", "seed", "logprobs", "response_format", "chat_template_kwargs")
_ADVICE = {
    r"max_(completion_)?tokens": "change the setting max_tokens",
    r"image|multi-?modal|vision": "name a model that takes images",
}


class EndpointChat:
    def __init__(
        self, settings: ChatSettings, http_client: Any = None, pace: Callable[[str], None] = lambda url: None
    ) -> None:
        self.settings, self._pace = settings, pace
        self._refused: set[str] = set()
        self._stop_works = False
        self._http_client, self._tls = http_client, httpx2.create_ssl_context()
        try:
            self._key = os.environ.get(key_variable(settings) or "", "").strip()
            self._host = urlsplit(settings.base_url or "").netloc.rpartition("@")[2]
            self._idle = [self._connect()]
        except Exception as error:  # the HTTP client's own type for a malformed URL, among others
            raise UsageError(f"The base URL cannot be used: {first_line(error)}.") from None

    def reply(self, messages: Sequence[Message], decoding: Decoding = PLAIN) -> Reply:
        if isinstance(decoding.constraint, Grammar):
            raise UsageError("A grammar needs an in-process model; with an endpoint use agent.style=free.")
        self._pace(self.settings.base_url or "")
        with self._client() as client:
            completion = self._complete(client, [_encode(message) for message in messages], decoding)
        try:
            return _decode(completion)
        except (AttributeError, IndexError, TypeError):
            raise ChatError(
                f"The endpoint at {self._host} sent no chat completion; check that the base URL ends in /v1."
            ) from None

    def _connect(self) -> openai.OpenAI:
        return openai.OpenAI(
            base_url=self.settings.base_url,
            api_key=self._key or "none",
            default_headers={"Authorization": f"Bearer {self._key or 'none'}"},  # over any in $OPENAI_CUSTOM_HEADERS
            max_retries=self.settings.retries,
            http_client=self._http_client
            or openai.DefaultHttpxClient(verify=self._tls, event_hooks={"request": [drop_account_headers]}),
            timeout=openai.Timeout(self.settings.timeout_seconds, connect=10),
        )

    @contextmanager
    def _client(self) -> Iterator[openai.OpenAI]:
        """One for each request in flight. A shared one would poll all its connections twice a request."""
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._connect()
        try:
            yield client
        finally:
            self._idle.append(client)

    def _complete(self, client: openai.OpenAI, messages: list[Any], decoding: Decoding) -> Any:
        while True:
            options = self._options(decoding)
            extra = {name: value for name, value in self.settings.extra_body.items() if name not in self._refused}
            try:
                completion = client.chat.completions.create(
                    model=self.settings.model,
                    messages=[],  # in the extra body they are sent as they are, where here the SDK would walk them
                    extra_body=extra | {"messages": messages},
                    **options,
                )
                self._stop_works |= "stop" in options
                return completion
            except openai.APIStatusError as error:
                if error.status_code == 500 and "stop" in options and not self._stop_works:
                    self._refused.add("stop")  # `transformers serve` crashes on it for a model that takes images
                    continue
                said = self._words(error)
                # OpenAI answers 429 to a request that alone is over a minute's quota, and 403 to some parameters.
                status = error.status_code
                over_quota = status == 429 and "request too large" in said.lower()
                if status == 413 or over_quota or (status in (400, 422) and _TOO_LARGE.search(said)):
                    kind = OverQuota if over_quota else ContextOverflow
                    raise kind(f"The request is too large for {self._host}: {said}.") from None
                named = {name for name in _OPTIONAL if name in options | extra and re.search(rf"\b{name}\b", said)}
                if not (status in (400, 403, 422) and named and _UNSUPPORTED.search(said)):
                    raise ChatError(self._explain(status, said)) from None
                self._refused |= named
            except (openai.OpenAIError, ValueError) as error:
                raise ChatError(
                    f"The endpoint at {self._host} gave no reply ({self._words(error)}); "
                    "check that it is running and that the base URL is right."
                ) from None

    def _options(self, decoding: Decoding) -> dict[str, Any]:
        limit = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        options: dict[str, Any] = {
            limit: decoding.max_tokens or self.settings.max_tokens,
            "stop": list(decoding.stop) or None,
            "temperature": self.settings.temperature if decoding.temperature is None else decoding.temperature,
            "seed": decoding.seed,
            "logprobs": decoding.logprobs or None,
        }
        if schema := getattr(decoding.constraint, "schema", None):
            named = {"name": "reply", "schema": schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        return {name: value for name, value in options.items() if value is not None and name not in self._refused}

    def _words(self, error: Exception) -> str:
        body = getattr(error, "body", None)
        said = str(body["message"] if isinstance(body, dict) and "message" in body else error)
        return first_line(said.replace(self._key, "***") if self._key else said) if said.strip() else "no reason"

    def _explain(self, status: int, said: str) -> str:
        if status in (401, 403):  # the body may quote part of the key
            return f"The endpoint at {self._host} refused access ({status}); {refusal_advice(self.settings)}."
        advice = "check the model's name and the base URL" if status < 429 else "try again later"
        words = said.replace(self.settings.model, "")
        advice = next((text for cause, text in _ADVICE.items() if re.search(rf"\b({cause})", words, re.I)), advice)
        return f"The endpoint at {self._host} answered {status} for {self.settings.model} ({said}); {advice}."


def _encode(message: Message) -> dict[str, Any]:
    content = [_encode_part(part) for part in message.parts] if message.images else message.text
    return {"role": message.role, "content": content}


def _encode_part(part: Part) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{pybase64.b64encode_as_string(part)}"},
    }


def _decode(completion: Any) -> Reply:
    choice = completion.choices[0]
    text = (choice.message.content or "").strip()
    reasoning = getattr(choice.message, "reasoning_content", None) or getattr(choice.message, "reasoning", None)
    if reasoning:
        text = f"<think>\n{reasoning.strip()}\n</think>\n\n{text}"
    usage = Usage()
    if counts := completion.usage:
        cached = getattr(counts.prompt_tokens_details, "cached_tokens", 0)
        usage = Usage(counts.prompt_tokens or 0, counts.completion_tokens or 0, cached or 0)
    logprobs = tuple(token.logprob for token in getattr(choice.logprobs, "content", None) or ())
    return Reply(valid_unicode(text), usage, choice.finish_reason == "length", logprobs)
