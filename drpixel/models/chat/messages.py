"""The messages, decoding options, replies and errors of chat models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Literal, Protocol

from drpixel.config.chat import ChatSettings
from drpixel.errors import DrpixelError

Part = str | bytes
"""Text, or a PNG image."""


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    parts: tuple[Part, ...]
    fields: dict[str, Any] = field(default_factory=dict)  # for an endpoint, beside the content: `tool_calls` and such

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self) -> list[bytes]:
        return [part for part in self.parts if isinstance(part, bytes)]


@dataclass(frozen=True)
class Grammar:
    """A Lark grammar that constrains a reply, in process only. `start: /.../` is a regular expression."""

    lark: str


@dataclass(frozen=True)
class JsonSchema:
    """A JSON schema that constrains a reply. Some endpoints ignore or refuse it, so validate the reply."""

    schema: dict[str, Any]


@dataclass(frozen=True)
class Watch:
    """Someone who follows a reply as it is written, and may stop it."""

    on_text: Callable[[str], None]  # gets all the text so far, in the form of `Reply.text`
    on_status: Callable[[str], None]  # gets a sentence when the model is slow, or is asked again
    cancel: Event


@dataclass(frozen=True)
class Decoding:
    """How to write one reply. What is None comes from the model's settings."""

    stop: tuple[str, ...] = ()  # whether the reply keeps the stop string is up to the back end
    constraint: Grammar | JsonSchema | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    logprobs: bool = False
    closings: tuple[str, ...] = ()  # these too end a reply in process, but only once its reasoning has ended
    functions: tuple[dict[str, Any], ...] = ()  # that an endpoint's model is offered, in OpenAI's form
    may_call: bool = True  # False keeps them in the prompt, and so in the server's cache, but forbids a call
    watch: Watch | None = None


PLAIN = Decoding()


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # those of the input that were not computed again

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
        )


@dataclass(frozen=True)
class Reply:
    text: str  # reasoning comes first, in <think> tags, wherever the back end had put it
    usage: Usage = Usage()
    truncated: bool = False  # it ran into max_tokens
    logprobs: tuple[float, ...] = ()  # of each token, where asked for and offered
    message: dict[str, Any] = field(default_factory=dict)  # as an endpoint sent it, with its `tool_calls`

    @property
    def conclusion(self) -> str:
        """The text after the reasoning; empty if that never ended."""
        _, closed, rest = self.text.partition("</think>")
        return rest.strip() if closed or self.text.startswith("<think>") else self.text

    @property
    def lost_in_thought(self) -> bool:
        """Whether the reply ran out of tokens before its reasoning ended."""
        return self.truncated and not self.conclusion


class ChatError(DrpixelError):
    """The model gave no reply."""


class Cancelled(ChatError):
    """Whoever watched the reply stopped it."""


class Refused(ChatError):
    """The model declined, or its provider's content filter stopped it. Asking again would not help."""


class NoFunctions(ChatError):
    """The server does not take function calls, or not for this model."""


class ContextOverflow(ChatError):
    """The request has more tokens, images or bytes than the model takes. A smaller one may pass."""


class OverQuota(ContextOverflow):
    """The request is too large for the account's quota. If the smallest is refused too, that is an outage."""


class ChatModel(Protocol):
    """A model that replies to messages. It is safe to call from many threads, and every failure is a ChatError."""

    settings: ChatSettings

    def reply(self, messages: Sequence[Message], decoding: Decoding = PLAIN) -> Reply: ...


def valid_unicode(text: str) -> str:
    """Replaces lone surrogates, which command lines and JSON can carry but no tokenizer or file takes."""
    return text.encode(errors="replace").decode()
