"""A region of a page: drawn anew from its source where that is still at hand, else cut from the stored image."""

import threading
from contextlib import suppress

from drpixel.corpus.page import Box
from drpixel.corpus.png import cut_png
from drpixel.corpus.records import Broken
from drpixel.corpus.sandbox import Renderer
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.sources import Fetcher
from drpixel.errors import DrpixelError, UsageError
from drpixel.models.pictures import decode


class Magnifier:
    def __init__(self, page_seconds: int) -> None:
        self._fetch, self._renderer = Fetcher(), Renderer(page_seconds)
        self._lock = threading.Lock()

    def region(self, snapshot: Snapshot, doc: str, page: int, box: Box, max_pixels: int) -> bytes:
        left, top, right, bottom = box
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise UsageError(f"A region is left, top, right and bottom, each from 0 to 1, not {box}.")
        [stored] = snapshot.page_images([(doc, page)])
        document = snapshot.document(doc)
        if not document.reason:
            with suppress(Broken, OSError, DrpixelError), self._lock:
                return self._renderer.region(self._fetch(document.source, document.stamp), page, box, max_pixels)
        return cut_png(decode(stored), box, max_pixels)
