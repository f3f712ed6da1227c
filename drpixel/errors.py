"""Errors meant for users: each is one sentence that names the input, the cause and what to do next."""

import time
from collections.abc import Mapping


class DrpixelError(Exception):
    """The work could not be done. The command line prints it without a traceback and exits with 1."""


class UsageError(DrpixelError):
    """An argument or a setting is wrong. The command line exits with 2."""


class NotFound(DrpixelError):
    """The corpus has no such document or page."""


def require_format(name: str, found: int, known: int) -> None:
    if found > known:
        raise DrpixelError(f"{name} has format version {found}, and this drpixel reads up to {known}; upgrade drpixel.")


def first_line(error: BaseException | str) -> str:
    """The first line of a library's error, shortened to fit into one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the Retry-After header asks for, as a number or a date; None without one."""
    from email.utils import mktime_tz, parsedate_tz

    value = headers.get("Retry-After", "")
    if value.isdecimal():
        return float(value)
    return max(0.0, mktime_tz(moment) - time.time()) if (moment := parsedate_tz(value)) else None
