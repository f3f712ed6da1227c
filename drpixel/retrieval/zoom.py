"""Zooms into a page: draws a region anew from the source file if it can, else cuts it from the stored image."""

import threading
from contextlib import suppress

from drpixel.corpus.snapshot import Snapshot
from drpixel.documents.files import Fetcher
from drpixel.documents.page import Box
from drpixel.documents.png import cut_png
from drpixel.documents.records import BrokenFile
from drpixel.documents.sandbox import Renderer
from drpixel.errors import DrpixelError, UsageError
from drpixel.models.images import decode


class Zoomer:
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
            with suppress(BrokenFile, OSError, DrpixelError), self._lock:
                return self._renderer.region(self._fetch(document.source, document.stamp), page, box, max_pixels)
        return cut_png(decode(stored), box, max_pixels)
