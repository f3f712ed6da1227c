"""Chat models that see images: in this process, or behind an OpenAI-compatible endpoint."""

from drpixel.config.agent import ChatSettings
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


def open_chat(settings: ChatSettings) -> ChatModel:
    if settings.base_url:
        from drpixel.models.chat.endpoint import EndpointChat

        return EndpointChat(settings)
    from drpixel.models.chat.local import LocalChat

    return LocalChat(settings)
