"""Lets a thread wait for a reply that an event loop is fetching, and pass on its progress or cancel it."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import wait
from dataclasses import dataclass, field
from typing import Any

from drpixel.models.chat.messages import Cancelled, Reply, Watch

_POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 15.0  # of silence before the first word of it; the next come at doubling times


@dataclass
class Draft:
    """What the event loop has of a reply so far."""

    text: Callable[[], str] = str
    heard: float = field(default_factory=time.monotonic)  # when the model last sent anything


def wait_for(
    fetch: Callable[[Draft], Coroutine[Any, Any, Reply]], loop: asyncio.AbstractEventLoop, watch: Watch | None
) -> Reply:
    """Runs `fetch` on `loop`. It is cancelled, which closes its connection, on Ctrl-C and when the watcher says so."""
    future = asyncio.run_coroutine_threadsafe(fetch(draft := Draft()), loop)
    told, patience = "", _PATIENCE_SECONDS
    try:
        while watch and not future.done():
            wait([future], _POLL_SECONDS)
            if watch.cancel.is_set():
                raise Cancelled("The reply was cancelled.")
            if not future.done() and (text := draft.text()) != told:
                watch.on_text(told := text)
            if (silence := time.monotonic() - draft.heard) > patience:
                watch.on_status(f"Still waiting for the model, after {silence:.0f} s.")
                patience *= 2
        return future.result()
    finally:
        future.cancel()
