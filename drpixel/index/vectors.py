"""The vector index: the pages whose image, or one of whose passages, is nearest to the query."""

import math
from dataclasses import replace
from weakref import WeakKeyDictionary

import lance

from drpixel.corpus.records import Channel
from drpixel.errors import UsageError
from drpixel.index.query import LEAST_WEIGHT, Query, Ranking
from drpixel.models.encoders.encoder import Vectors
from drpixel.runtime.lance_table import Table, has_index

_SCAN_VALUES = 1 << 24  # up to this many numbers, an exact scan is about as fast as an index
_EXACT_PAGES = 2000  # within so few, a scan beats the index, which would have to probe far to find them
_CANDIDATES = 36
_IMAGE_QUERY_WEIGHT = 100  # outweighs all the words, so that a page is first for its own image whatever is asked

_has_index: WeakKeyDictionary[lance.LanceDataset, bool] = WeakKeyDictionary()


def create(table: Table) -> None:
    """Does nothing: a new table is scanned, until `extend` finds it large enough to index."""


def extend(table: Table) -> None:
    dataset = table.open()
    if "vector" not in dataset.schema.names:
        return
    rows = dataset.count_rows()
    wanted = max(1, round(math.sqrt(rows) / 4))
    if rows * dataset.schema.field("vector").type.list_size > _SCAN_VALUES and wanted >= 2 * partitions_of(dataset):
        dataset.create_index(
            "vector",
            "IVF_RQ",
            name="vector_idx",
            metric="dot",  # the cosine, as every vector has length 1
            num_partitions=wanted,
            num_bits=1,
            sample_rate=64,
            max_iters=10,
            replace=True,
        )
    table.extend_index("vector")


def partitions_of(dataset: lance.LanceDataset) -> int:
    """The number of partitions in the table's vector index; 0 without one."""
    return len(dataset.centroids(index_name="vector_idx")) if has_index(dataset, "vector") else 0


def search(query: Query) -> list[Ranking]:
    space, rankings = query.snapshot.space, []
    if query.image is not None:
        if space is None or "image" not in space.channels:
            raise UsageError("This corpus has no image vectors to search by image; see `drpixel reindex`.")
        rankings.append(_nearest(query, "image", query.encode(space, query.image), _IMAGE_QUERY_WEIGHT))
    if space and query.channels:
        vector = query.encode(space, query.text)
        for channel in query.channels:
            skill = space.skill[channel]
            ranking = _nearest(query, channel, vector, getattr(query.settings, channel) * max(skill, LEAST_WEIGHT))
            if channel == "text" or skill:
                ranking = replace(ranking, reads="meaning" if channel == "text" else "pictures")
            rankings.append(ranking)
    return rankings


def _nearest(query: Query, channel: Channel, vector: Vectors, weight: float) -> Ranking:
    """Ranks pages by their cosine; in the text channel, by that of their nearest passage."""
    table, scope, depth = query.snapshot.vectors[channel], query.scope, query.depth
    if table not in _has_index:
        _has_index[table] = has_index(table, "vector")
    k = depth if channel == "image" else 3 * depth
    while True:
        nearest = {"column": "vector", "q": vector, "k": k, "metric": "dot", "use_index": False}
        if _has_index[table] and (scope.pages is None or scope.pages > _EXACT_PAGES):
            # The index keeps one bit a dimension, so its best candidates are scored again from the whole vectors.
            refine = max(2, math.ceil(_CANDIDATES / k))
            nearest |= {"use_index": True, "search_effort": query.settings.effort, "refine_factor": refine}
        found = table.to_table(["key", "_distance"], nearest=nearest, filter=scope.sql, prefilter=True)
        scores: dict[int, float] = {}
        for key, distance in zip(found["key"].to_pylist(), found["_distance"].to_pylist(), strict=True):
            if len(scores) < depth:
                scores.setdefault(key, 1 - distance)
        if len(scores) == depth or found.num_rows < k:
            return Ranking(scores, weight, min(scores.values(), default=0))
        k *= 3
