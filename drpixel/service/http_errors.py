"""Errors as HTTP replies."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from drpixel.errors import DrpixelError, NotFound, UsageError
from drpixel.models.chat.messages import valid_unicode
from drpixel.service.backend import Outage, Overloaded

RETRY_AFTER_SECONDS = 2
_STATUSES = {UsageError: 400, NotFound: 404, Overloaded: 429, Outage: 502, DrpixelError: 503}


def problem_body(path: str, status: int, message: str) -> dict[str, Any]:
    message = valid_unicode(message)
    if path.startswith("/v1/"):
        kind = "invalid_request_error" if status < 429 else "server_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}
    return {"error": message}


def problem(path: str, status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    if status in (429, 503):
        headers = {"Retry-After": str(RETRY_AFTER_SECONDS)}
    elif status == 502:  # OpenAI's client would else repeat the whole episode, twice
        headers = {"X-Should-Retry": "false"}
    return JSONResponse(problem_body(path, status, message), status, headers)


def status_of(error: DrpixelError) -> int:
    return next(status for kind, status in _STATUSES.items() if isinstance(error, kind))


async def _drpixel_error(request: Request, error: DrpixelError) -> JSONResponse:
    return problem(request.scope["path"], status_of(error), str(error))


async def _validation_error(request: Request, error: RequestValidationError) -> JSONResponse:
    fault = error.errors()[0]
    if fault["type"] == "json_invalid" or len(fault["loc"]) == 1:
        message = "The body must be a JSON object, sent as Content-Type: application/json."
    else:
        message = f"{'.'.join(map(str, fault['loc'][1:]))[:200]}: {fault['msg']}."
    return problem(request.scope["path"], 400, message)


async def _http_error(request: Request, error: HTTPException) -> JSONResponse:
    return problem(request.scope["path"], error.status_code, f"{error.detail}.", error.headers)


async def _unexpected_error(request: Request, error: Exception) -> JSONResponse:
    return problem(request.scope["path"], 500, "The server failed; its log has the cause.")


HANDLERS: dict[Any, Any] = {
    DrpixelError: _drpixel_error,
    RequestValidationError: _validation_error,
    HTTPException: _http_error,
    Exception: _unexpected_error,
}
