"""How long a server asks its client to wait."""

import time
from email.utils import mktime_tz, parsedate_tz

import httpx


def retry_after(response: httpx.Response) -> float | None:
    """The seconds that the Retry-After header asks for, as a number or a date; None without one."""
    value = response.headers.get("Retry-After", "")
    if value.isdecimal():
        return float(value)
    return max(0.0, mktime_tz(moment) - time.time()) if (moment := parsedate_tz(value)) else None
