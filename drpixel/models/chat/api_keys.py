"""Decides which key and which headers an endpoint may be sent."""

import os
from typing import Any

import httpx2

from drpixel.config.chat import ChatSettings

# The SDK adds $OPENAI_ORG_ID, $OPENAI_PROJECT_ID and $OPENAI_CUSTOM_HEADERS to a request for any host.
_ALLOWED_HEADERS = ("host", "accept", "connection", "content-", "user-agent", "authorization", "x-stainless-")


def key_variable(settings: ChatSettings) -> str | None:
    """The environment variable that holds the endpoint's key: the one named, else OpenAI's for OpenAI alone."""
    return settings.api_key_env or ("OPENAI_API_KEY" if is_openai(httpx2.URL(settings.base_url or "")) else None)


def is_openai(url: httpx2.URL) -> bool:
    """Whether it is OpenAI's own host, in any region, or that of $OPENAI_BASE_URL."""
    chosen = httpx2.URL(os.environ.get("OPENAI_BASE_URL", "").strip())
    official = url.scheme == "https" and f".{url.host}".endswith(".api.openai.com")
    same_origin = (url.scheme, url.host, url.port) == (chosen.scheme, chosen.host, chosen.port)
    return official or (bool(url.host) and same_origin)


async def drop_account_headers(request: Any) -> None:
    """Removes the headers of an OpenAI account from a request to another host. It runs after a redirect too."""
    if not is_openai(request.url):
        for name in [name for name in request.headers if not name.lower().startswith(_ALLOWED_HEADERS)]:
            del request.headers[name]


def refusal_advice(settings: ChatSettings) -> str:
    """What to do when the endpoint refuses access."""
    naming = f"name the variable that holds its key with --api-key-env NAME, or the setting {settings.role}.api_key_env"
    if not (variable := key_variable(settings)):
        return f"no key was sent, so {naming}"
    state = "holds a key that it accepts" if os.environ.get(variable, "").strip() else "is set"
    return f"check that ${variable} {state}, or {naming}"
