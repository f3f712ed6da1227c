"""Chat models that see images: in this process, or behind an OpenAI-compatible endpoint."""

from collections.abc import Callable

from drpixel.config.chat import ChatSettings
from drpixel.models.chat.messages import (
    ChatError,
    ChatModel,
    ContextOverflow,
    Decoding,
    Grammar,
    JsonSchema,
    Message,
    OverQuota,
    Part,
    Reply,
    Usage,
)

__all__ = [
    "ChatError",
    "ChatModel",
    "ContextOverflow",
    "Decoding",
    "Grammar",
    "JsonSchema",
    "Message",
    "OverQuota",
    "Part",
    "Reply",
    "Usage",
    "open_chat",
]


def open_chat(settings: ChatSettings, pace: Callable[[str], None] = lambda url: None) -> ChatModel:
    """Opens an endpoint or a local model. `pace` gets the endpoint's URL before each request, and may delay it."""
    if settings.base_url:
        from drpixel.models.chat.endpoint import EndpointChat

        return EndpointChat(settings, pace=pace)
    from drpixel.models.chat.local import LocalChat

    return LocalChat(settings)
