"""Chat models that see images: in this process, or behind an OpenAI-compatible endpoint."""

from collections.abc import Callable

from drpixel.config.chat import ChatSettings
from drpixel.models.chat.messages import (
    Cancelled,
    ChatError,
    ChatModel,
    ContextOverflow,
    Decoding,
    Grammar,
    JsonSchema,
    Message,
    NoFunctions,
    OverQuota,
    Part,
    Refused,
    Reply,
    Usage,
    Watch,
)

__all__ = [
    "Cancelled",
    "ChatError",
    "ChatModel",
    "ContextOverflow",
    "Decoding",
    "Grammar",
    "JsonSchema",
    "Message",
    "NoFunctions",
    "OverQuota",
    "Part",
    "Refused",
    "Reply",
    "Usage",
    "Watch",
    "open_chat",
]


def open_chat(settings: ChatSettings, pace: Callable[[str], None] = lambda url: None) -> ChatModel:
    """Opens an endpoint or a local model. `pace` gets the endpoint's URL before each request, and may delay it."""
    if settings.base_url:
        from drpixel.models.chat.endpoint import EndpointChat

        return EndpointChat(settings, pace=pace)
    from drpixel.models.chat.local import LocalChat

    return LocalChat(settings)
