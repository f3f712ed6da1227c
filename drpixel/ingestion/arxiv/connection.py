"""Sends requests within arXiv's terms: one connection, a pause between requests, and a longer one when asked."""

import fcntl
import hashlib
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from drpixel.config.arxiv import ArxivSettings
from drpixel.errors import DrpixelError, first_line, retry_after

_ATTEMPTS = 5
_LONGEST_WAIT = 900  # seconds
_THROTTLES = (406, 429)
_REFUSALS = (403, 503, *_THROTTLES)

log = logging.getLogger(__name__)


class Unavailable(DrpixelError):
    """This request failed, and others may work."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The harvest stopped because {reason}; run it again later, and it goes on from there.")
        self.reason = reason


class Outage(Unavailable):
    """arXiv is down or wants no more requests, so the run must end."""


class Connection:
    def __init__(self, settings: ArxivSettings, lock_file: Path) -> None:
        self.settings, self._lock_file = settings, lock_file
        self.http = httpx.Client(
            headers={"User-Agent": "drpixel (arXiv harvester)"},
            limits=httpx.Limits(max_connections=1),
            timeout=httpx.Timeout(180, connect=30),
            follow_redirects=True,
            event_hooks={"request": [self._pause], "response": [lambda response: lock_file.touch()]},
        )

    def get[Reply](
        self, url: str, read: Callable[[httpx.Response], Reply], query: dict[str, str] | None = None
    ) -> Reply:
        """Sends a GET with retries. `read` takes the streaming reply, and raises ValueError to have it sent again."""
        for attempt in range(1, _ATTEMPTS + 1):
            wait, permanent, kind = self.settings.pause_seconds * 2**attempt, False, Unavailable
            try:
                with self.http.stream("GET", url, params=query) as response:
                    if response.is_success:
                        return read(response)
                status = response.status_code
                reason, kind = f"arXiv answered with status {status}", Outage if status in _REFUSALS else Unavailable
                permanent = status < 500 and status not in _THROTTLES
                if (asked := retry_after(response.headers)) is not None:
                    wait = asked
                    if asked > _LONGEST_WAIT:
                        raise Outage(f"arXiv asks for a wait of {asked / 60:.0f} minutes")
            except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
                reason, kind = f"{url} cannot be reached ({first_line(error)})", Outage
            except httpx.HTTPError as error:
                reason = f"arXiv's reply broke off ({first_line(error)})"
            except ValueError as error:
                reason = str(error)
            finally:
                self._lock_file.touch()
            if permanent or attempt == _ATTEMPTS:
                break
            log.info("Asking again in %.0f s, as %s.", wait, reason)
            time.sleep(wait)
        raise kind(reason)

    def _pause(self, request: httpx.Request) -> None:
        """Waits out the pause since the last request, even another run's. It runs before redirects too."""
        idle = max(0.0, time.time() - self._lock_file.stat().st_mtime)
        time.sleep(max(0.0, self.settings.pause_seconds - idle))


@contextmanager
def connect(settings: ArxivSettings) -> Iterator[Connection]:
    """Opens the connection. A user's runs take turns by locking a file, whose time is that of the last request."""
    server = hashlib.sha256(settings.oai_url.encode()).hexdigest()[:8]
    lock_file = Path(tempfile.gettempdir(), f"drpixel-arxiv-{os.getuid()}-{server}.lock")
    with lock_file.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info("Waiting for another harvest to end, as arXiv allows one connection.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        connection = Connection(settings, lock_file)
        with connection.http:
            yield connection
