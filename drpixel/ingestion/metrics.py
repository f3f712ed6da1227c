"""Reports how an ingest is going: as Ray metrics, and in log lines where there is no terminal."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS = 10.0  # between reports
_GAUGES = {
    "pages_per_second": "Pages that workers finished, per second since the last report.",
    "pages_done": "Pages that workers have finished in this run.",
    "backlog_pages": "Pages that this run has yet to do.",
    "failed_documents": "Documents that have failed in this run.",
}

log = logging.getLogger(__name__)


@contextmanager
def reporting(total: int, counts: Callable[[], tuple[int, int]]) -> Iterator[None]:
    """Reports `counts`, the pages done and the documents failed. It has a thread, so that a stall shows too."""
    from ray.util.metrics import Gauge

    gauges = [Gauge(f"drpixel_ingest_{name}", description) for name, description in _GAUGES.items()]
    finished = threading.Event()

    def report() -> None:
        before, since, is_last = 0, time.monotonic(), False
        while not is_last:
            is_last = finished.wait(_SECONDS)
            (done, failed), now = counts(), time.monotonic()
            rate, before, since = (done - before) / (now - since), done, now
            for gauge, value in zip(gauges, (0 if is_last else rate, done, total - done, failed), strict=True):
                gauge.set(value)
            if not sys.stderr.isatty():
                log.info("%d/%d pages, %.1f a second, %d to do; %d failed", done, total, rate, total - done, failed)

    (thread := threading.Thread(target=report, daemon=True)).start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
