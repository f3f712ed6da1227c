"""Encodes the queries of many threads together."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from drpixel.config import Settings
from drpixel.corpus.records import VectorSpace
from drpixel.corpus.store import Corpus
from drpixel.models.encoders import Vectors
from drpixel.retrieval.search import Searcher


class BatchingSearcher(Searcher):
    """A searcher that encodes the queries that arrived during the last batch together. None waits for a timer."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        super().__init__(corpus, settings)
        self._waiting: deque[tuple[VectorSpace, str, Future[Vectors]]] = deque()
        self._worker = ThreadPoolExecutor(1, "encoder")

    def encode(self, space: VectorSpace, query: str | bytes) -> Vectors:
        if isinstance(query, bytes):
            return super().encode(space, query)
        vector: Future[Vectors] = Future()
        self._waiting.append((space, query, vector))
        self._worker.submit(self._encode_waiting)
        return vector.result()

    def _encode_waiting(self) -> None:
        if not self._waiting:  # they went with an earlier batch
            return
        space = self._waiting[0][0]
        batch = []
        while self._waiting and self._waiting[0][0].name == space.name:  # a reindex may have come in between
            batch.append(self._waiting.popleft())
        try:
            vectors = self.encoder(space).queries([query for _, query, _ in batch])
        except Exception as error:
            for _, _, future in batch:
                future.set_exception(error)
        else:
            for (_, _, future), vector in zip(batch, vectors, strict=True):
                future.set_result(vector)
