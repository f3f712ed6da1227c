"""Checks each request's origin, API key and size. It goes by each connection's own address, whatever the setup."""

import base64
import hashlib
import hmac
import ipaddress
import os
import re
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from drpixel.config.service import ServiceSettings
from drpixel.service.http_errors import problem
from drpixel.service.schemas import MAX_BODY_BYTES

_POLICY = b"default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),  # or another site could embed pages in its own
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]


def key_digest(settings: ServiceSettings) -> bytes | None:
    """The SHA-256 of the API key, if one is set. Ray stores a deployment's arguments, so it never gets the key."""
    key = os.environ.get(settings.api_key_env, "").strip()
    return hashlib.sha256(os.fsencode(key)).digest() if key else None


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host.strip("[]"))
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return host.lower() == "localhost"


class AccessControl:
    def __init__(self, app: ASGIApp, digest: bytes | None) -> None:
        self._app, self._digest = app, digest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, path = Headers(scope=scope), scope["path"]
        host = headers.get("host", "").lower()
        if "origin" in headers and headers["origin"].lower() not in (f"http://{host}", f"https://{host}"):
            return problem(path, 403, "Requests from other sites' pages are refused.")
        if self._digest is None and is_loopback((scope.get("server") or ("",))[0]):
            # A site can point its own name at 127.0.0.1, and is then the origin and the host alike.
            if not is_loopback(re.sub(r":\d+$", "", host)):
                return problem(path, 403, "Without an API key this server answers only as localhost or 127.0.0.1.")
        elif path != "/health":
            if self._digest is None:
                return problem(path, 403, "This server has no API key, so it answers only on loopback.")
            if not hmac.compare_digest(hashlib.sha256(_key(headers)).digest(), self._digest):
                message = "Send the API key as a bearer token, or in a browser as the password."
                return problem(path, 401, message, {"WWW-Authenticate": 'Basic realm="drpixel", charset="UTF-8"'})
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return problem(path, 413, f"The body is larger than {MAX_BODY_BYTES >> 20} MiB.")
        return None


def _key(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip() if scheme.lower() == b"bearer" else b""
