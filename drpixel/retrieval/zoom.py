"""Zooms into a page: draws a region anew from the source file if it can, else cuts it from the stored image."""

import logging
import os
import threading

from drpixel.corpus.records import Document
from drpixel.corpus.snapshot import Snapshot
from drpixel.documents.files import Fetcher, content_of, stamp
from drpixel.documents.page import Box
from drpixel.documents.png import cut_png
from drpixel.documents.sandbox import Renderer
from drpixel.errors import UsageError, first_line
from drpixel.models.images import decode
from drpixel.storage import is_remote

log = logging.getLogger(__name__)


class Zoomer:
    def __init__(self, page_seconds: int) -> None:
        self._fetch, self._renderer = Fetcher(), Renderer(page_seconds)
        self._lock = threading.Lock()
        self._contents: dict[tuple[str, str], str] = {}  # of files that had to be read, by source and stamp
        self._warned: set[str] = set()

    def region(self, snapshot: Snapshot, doc: str, page: int, box: Box, max_pixels: int) -> bytes:
        left, top, right, bottom = box
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise UsageError(f"A region is left, top, right and bottom, each from 0 to 1, not {box}.")
        [stored] = snapshot.page_images([(doc, page)])
        document = snapshot.document(doc)
        if os.path.isabs(document.source) or is_remote(document.source):  # an imported one never had a file
            try:
                with self._lock:
                    return self._renderer.region(self._original(document), page, box, max_pixels)
            except Exception as error:  # each object store's client has types of its own
                self._warn(document, error)
        return cut_png(decode(stored), box, max_pixels)

    def _original(self, document: Document) -> str:
        """A local path to the bytes that the pages were drawn from. A copy has them under another stamp."""
        version = document.source, stamp(document.source)
        if document.reason or version[1] != document.stamp:
            if version not in self._contents:
                self._contents[version] = content_of(self._fetch(*version))
            if self._contents[version] != document.content:
                raise OSError("it has changed since it was ingested; `drpixel ingest` takes in the change")
        return self._fetch(*version)

    def _warn(self, document: Document, error: Exception) -> None:
        if document.source not in self._warned:
            self._warned.add(document.source)
            is_gone = isinstance(error, FileNotFoundError)
            cause = "it is gone; if it was moved, see `drpixel move`" if is_gone else first_line(error)
            log.warning("Zoom shows only the stored image, as it cannot draw from %s: %s.", document.source, cause)
