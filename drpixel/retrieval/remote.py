"""A retriever for any server that speaks the paper's `POST /search`."""

import base64
import hashlib
import os
import threading
import time
from collections import defaultdict

import httpx
import numpy as np
from cachetools import LRUCache
from pydantic import BaseModel, ConfigDict, ValidationError

from drpixel.config.service import RemoteSettings
from drpixel.documents.page import Box, Page
from drpixel.documents.png import cut_png, encode_png
from drpixel.errors import DrpixelError, NotFound, UsageError, first_line, retry_after
from drpixel.models.images import decode
from drpixel.retrieval.hits import EVERYTHING, Filter, Hit

MAX_K = 20  # the protocol's
_KEPT_PAGES = 1024
_LONGEST_PAUSE = 30  # seconds


class _Hit(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    doc: str
    score: float = 0
    page_idx: int | None = None
    image_b64: str | None = None


class _Reply(BaseModel):
    hits: list[_Hit]


class RemoteRetriever:
    """Searches a remote server. Its protocol cannot fetch a page, so only those of recent searches can be read.

    A hit without an image is left out. Those without a page number are numbered 0, -1, ... in their document,
    so that none is mistaken for a page that it is not.
    """

    def __init__(self, settings: RemoteSettings) -> None:
        self._retries = settings.retries
        try:
            base = httpx.URL(settings.url or "")
            self._url = base.copy_with(path=f"{base.path.rstrip('/').removesuffix('/search')}/search")
        except httpx.InvalidURL as error:
            raise UsageError(f"The search URL cannot be used: {first_line(error)}.") from None
        self._name = f"{base.scheme}://{base.netloc.decode()}"  # without any password
        key = os.environ.get(settings.api_key_env or "", "").strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client = httpx.Client(headers=headers, timeout=settings.timeout_seconds)
        self._pages: LRUCache[tuple[str, int], Page] = LRUCache(_KEPT_PAGES)
        self._unnumbered: dict[str, dict[str, int]] = defaultdict(dict)  # by document and image
        self._lock = threading.Lock()

    def search(self, query: str, k: int, *, image: bytes | None = None, within: Filter = EVERYTHING) -> list[Hit]:
        if image is not None or within != EVERYTHING:
            raise UsageError("A remote search takes words only: no image, and no filter by document.")
        try:
            found = _Reply.model_validate_json(self._post(query, min(k, MAX_K))).hits
        except ValidationError:
            raise DrpixelError(f"{self._name} sent no list of hits; check the search URL.") from None
        hits = [self._keep(hit, self._png(hit.image_b64)) for hit in found if hit.image_b64]
        if found and not hits:
            raise DrpixelError(f"{self._name} found pages but sent none of their images.")
        return hits[:k]

    def page(self, doc: str, page: int) -> Page:
        with self._lock:
            if (doc, page) not in self._pages:
                raise NotFound(f"Page {page} of {doc} cannot be opened: this index shows only pages found by search.")
            return self._pages[doc, page]

    def zoom(self, doc: str, page: int, box: Box, max_pixels: int) -> bytes:
        return cut_png(decode(self.page(doc, page).image), box, max_pixels)

    def _post(self, query: str, k: int) -> bytes:
        for attempt in range(self._retries + 1):
            pause = 0.5 * 2**attempt
            try:
                response = self._client.post(self._url, json={"paradigm": "page", "query": query, "k": k})
            except httpx.HTTPError as error:
                trouble = f"gave no reply ({first_line(error)})"
            else:
                if response.status_code == 200:
                    return response.content
                trouble = f"answered {response.status_code} ({first_line(response.text.strip() or 'no reason')})"
                if response.status_code < 429:
                    break
                if (asked := retry_after(response.headers)) is not None:
                    pause = asked
            if attempt < self._retries:
                time.sleep(min(pause, _LONGEST_PAUSE))
        raise DrpixelError(f"The search server at {self._name} {trouble}; check remote.url and remote.api_key_env.")

    def _png(self, encoded: str) -> bytes:
        try:
            data = base64.b64decode(encoded)
            image = decode(data)
        except ValueError, UsageError:
            raise DrpixelError(f"{self._name} sent a page image that cannot be read.") from None
        return data if data.startswith(b"\x89PNG") else encode_png(np.asarray(image))

    def _keep(self, hit: _Hit, png: bytes) -> Hit:
        content = hashlib.sha256(png).hexdigest()
        with self._lock:
            if hit.page_idx is None or hit.page_idx < 0:
                known = self._unnumbered[hit.doc]
                number = known.setdefault(content, -len(known))
            else:
                number = hit.page_idx + 1
            self._pages[hit.doc, number] = Page(hit.doc, self._name, number, png, content=content)
        return Hit(hit.doc, self._name, number, hit.score)
