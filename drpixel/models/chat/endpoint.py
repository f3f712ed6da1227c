"""A chat model behind any OpenAI-compatible endpoint. Its replies are streamed, and can be stopped."""

import asyncio
import json
import os
import random
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from functools import cache, partial
from typing import Any

import httpx2
import openai

from drpixel.config.chat import ChatSettings
from drpixel.errors import UsageError, first_line, retry_after
from drpixel.models.chat.api_keys import drop_account_headers, key_variable
from drpixel.models.chat.completion import Completion
from drpixel.models.chat.cut_prompts import CutDetector
from drpixel.models.chat.failures import Failure, FieldsRefused, Transient
from drpixel.models.chat.messages import (
    PLAIN,
    Cancelled,
    ChatError,
    ContextOverflow,
    Decoding,
    Grammar,
    Message,
    NoFunctions,
    Refused,
    Reply,
    Watch,
)
from drpixel.models.chat.request_body import request_body
from drpixel.models.chat.waiting import Draft, wait_for

_LONGEST_PAUSE = 120  # seconds
_starting = threading.Lock()


class _Silent(Transient):
    """The endpoint took the request, and then sent nothing for too long."""


class EndpointChat:
    def __init__(
        self,
        settings: ChatSettings,
        transport: httpx2.AsyncBaseTransport | None = None,
        pace: Callable[[str], None] = lambda url: None,
    ) -> None:
        self.settings, self._transport, self._pace = settings, transport, pace
        self._refused: set[str] = set()  # the fields that this endpoint does not take
        self._stop_works, self._cuts, self._tls = False, CutDetector(), httpx2.create_ssl_context()
        try:
            self._host = httpx2.URL(settings.base_url or "").netloc.decode()
            self._key = os.environ.get(variable := key_variable(settings) or "", "").strip()
            self._idle = [self._connect()]
        except Exception as error:  # the HTTP client's own type for a malformed URL, among others
            raise UsageError(f"The base URL cannot be used: {first_line(error)}.") from None
        if not (self._key.isascii() and self._key.isprintable()):  # the client's own error would quote it
            raise UsageError(f"${variable} must hold the key alone, on one line.")

    def reply(self, messages: Sequence[Message], decoding: Decoding = PLAIN) -> Reply:
        if isinstance(decoding.constraint, Grammar):
            raise UsageError("A grammar needs an in-process model; with an endpoint use agent.style=free.")
        failures: list[Transient] = []
        while True:
            if decoding.functions and "tools" in self._refused:
                raise NoFunctions(f"The endpoint at {self._host} takes no function calls; use agent.style=free.")
            refused = set(self._refused)
            body = request_body(self.settings, messages, decoding, refused)
            self._pace(self.settings.base_url or "")
            try:
                return wait_for(partial(self._fetch, messages, body), _event_loop(), decoding.watch)
            except NoFunctions:
                self._refused.add("tools")
                raise
            except FieldsRefused as error:
                if refused.issuperset(error.names):
                    raise
                self._refused.update(error.names)
            except Transient as error:
                failures.append(error)
                self._pause(failures, decoding.watch)

    def _pause(self, failures: Sequence[Transient], watch: Watch | None) -> None:
        """Waits before the next try, or gives up. Silence costs minutes, so it gets one more try at most."""
        error, retries = failures[-1], self.settings.retries
        if len(failures) > retries or sum(isinstance(one, _Silent) for one in failures) > 1:
            raise ChatError(str(error)) from None
        backoff = min(8, 0.25 * 2 ** len(failures)) * random.uniform(0.75, 1)
        seconds = min(_LONGEST_PAUSE, backoff if error.retry_after is None else error.retry_after)
        if watch:
            watch.on_text("")
            watch.on_status(
                f"{str(error).rpartition('; ')[0]}. Retrying in {seconds:.0f} s ({len(failures)} of {retries})."
            )
        if (watch.cancel if watch else threading.Event()).wait(seconds):
            raise Cancelled("The reply was cancelled.")

    def _connect(self) -> openai.AsyncOpenAI:
        hooks = {"request": [drop_account_headers]}
        own = self._transport is not None
        return openai.AsyncOpenAI(
            base_url=self.settings.base_url,
            api_key=self._key or "none",
            default_headers={"Authorization": f"Bearer {self._key or 'none'}"},  # over any in $OPENAI_CUSTOM_HEADERS
            max_retries=0,  # its own retries could be neither told of nor cancelled
            timeout=openai.Timeout(self.settings.timeout_seconds, connect=10),
            http_client=httpx2.AsyncClient(
                transport=self._transport, trust_env=not own, verify=self._tls, event_hooks=hooks, follow_redirects=True
            ),
        )

    async def _fetch(self, messages: Sequence[Message], body: dict[str, Any], draft: Draft) -> Reply:
        # A client for each request in flight: a shared one would poll all its connections twice a request.
        client, completion = self._idle.pop() if self._idle else self._connect(), Completion()
        draft.text = completion.text
        try:
            failure = await self._stream(client, body, completion, draft)
        except openai.APIStatusError as error:
            failure = Failure(error.status_code, error.body or "", retry_after(error.response.headers))
        except (TimeoutError, httpx2.ReadTimeout):
            raise self._silent() from None
        except (openai.APIConnectionError, httpx2.HTTPError) as error:
            if isinstance(error.__cause__, httpx2.ReadTimeout):
                raise self._silent() from None
            cause = first_line(error.__cause__ or error)
            advice = "check that it is running and that the base URL is right"
            raise Transient(f"The endpoint at {self._host} gave no reply ({cause}); {advice}.") from None
        except (ValueError, AttributeError, LookupError, TypeError):
            advice = "check that the base URL ends in /v1"
            raise ChatError(f"The endpoint at {self._host} sent no chat completion; {advice}.") from None
        finally:
            self._idle.append(client)
        if failure is None:
            self._stop_works |= "stop" in body
            return self._checked(completion, messages)
        if failure.status in (500, 502) and "stop" in body and not self._stop_works:
            raise FieldsRefused("", ["stop"])  # `transformers serve` crashes on it for a model that takes images
        raise failure.as_error(self.settings, self._host, self._key, body)

    async def _stream(
        self, client: openai.AsyncOpenAI, body: dict[str, Any], completion: Completion, draft: Draft
    ) -> Failure | None:
        """Reads the reply into `completion`. A server that only sends keep-alive comments counts as silent."""
        # In the extra body the fields are sent as they are, where else the SDK would walk every message.
        request = client.chat.completions.with_streaming_response.create(model="", messages=[], extra_body=body)
        async with asyncio.timeout(self.settings.timeout_seconds) as silence, request as response:
            other_lines, ended = [], False
            async for line in _lines(response.iter_text()):
                if not line.startswith(("data:", "error:")):
                    other_lines.append(line)
                elif (data := line.partition(":")[2].strip()) == "[DONE]":
                    ended = True
                elif data:
                    chunk = json.loads(data)
                    if failure := Failure.within({"error": chunk} if line.startswith("error") else chunk):
                        return failure
                    completion.add(chunk)
                    draft.heard = time.monotonic()
                    silence.reschedule(asyncio.get_running_loop().time() + self.settings.timeout_seconds)
        if ended or completion.finish_reason:
            return None
        if "event-stream" in response.headers.get("content-type", ""):
            return Failure(502, "its reply broke off")
        whole = json.loads("\n".join(other_lines))  # it does not stream
        if not (failure := Failure.within(whole)):
            completion.add(whole | {"choices": [whole["choices"][0]]})
        return failure

    def _checked(self, completion: Completion, messages: Sequence[Message]) -> Reply:
        reply, model = completion.reply(), self.settings.model
        if refusal := reply.message.get("refusal") or (completion.finish_reason == "refusal" and "no reason"):
            raise Refused(f"{model} refused to answer ({first_line(refusal)}).")
        if completion.finish_reason.startswith("content_filter"):
            raise Refused(f"The content filter at {self._host} stopped the reply of {model}.")
        self_hosted = completion.fingerprint == "fp_ollama" or (self.settings.base_url or "").startswith("http:")
        if self_hosted and self._cuts.was_cut(messages, tokens := reply.usage.input_tokens):
            raise ContextOverflow(
                f"The server at {self._host} cut the prompt to {tokens:,} tokens without an error; give it a longer "
                "context, for Ollama with OLLAMA_CONTEXT_LENGTH=65536."
            )
        return reply

    def _silent(self) -> _Silent:
        seconds, setting = self.settings.timeout_seconds, f"{self.settings.role}.timeout_seconds"
        return _Silent(
            f"The endpoint at {self._host} was silent for {seconds:g} s; if it is only slow, raise {setting}."
        )


async def _lines(texts: AsyncIterator[str]) -> AsyncIterator[str]:
    """Splits at line feeds alone. The client's own lines also end at U+2028, which JSON may hold as it is."""
    rest = ""
    async for text in texts:
        *lines, rest = (rest + text).split("\n")
        for line in lines:
            yield line
    yield rest


def _event_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _started_loop()


@cache
def _started_loop() -> asyncio.AbstractEventLoop:
    """The process's one loop for requests. A task on it can be cancelled, which a blocking read cannot."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="endpoints", daemon=True).start()
    return loop
