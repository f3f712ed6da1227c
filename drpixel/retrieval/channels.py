"""Each way of scoring pages: BM25 over their text, and nearness of their vectors."""

import numpy as np
from lance.query import MatchQuery

from drpixel.config.corpus import SearchSettings
from drpixel.corpus.indexes import search_options
from drpixel.corpus.records import Channel
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.tables import serial_of
from drpixel.models.encoders import Vectors
from drpixel.retrieval import rereading
from drpixel.retrieval.fusion import Ranking
from drpixel.retrieval.rereading import Candidate
from drpixel.retrieval.scope import Scope

_EXACT_PAGES = 2000  # within so few, a scan beats the index, which would have to probe far to find them


def keyword_ranking(
    snapshot: Snapshot, scope: Scope, query: str, depth: int, settings: SearchSettings, fused: bool
) -> tuple[Ranking, float]:
    """Also the share of the query's words that even the fullest page lacks, where the ranking is to be `fused`."""
    with_text = settings.reread or fused
    table = snapshot.pages.to_table(
        ["key", "_score", "text"] if with_text else ["key", "_score"],
        full_text_query=MatchQuery(query, "text"),
        filter=scope.sql,
        prefilter=True,
        limit=depth,
    )
    keys = table["key"].to_pylist()  # two builders at once can give a baseline's unit two rows
    scores = dict(zip(keys, table["_score"].to_pylist(), strict=True))
    ranking = Ranking(scores, settings.keywords, min(scores.values()) if len(scores) == depth else 0)
    if not with_text:
        return ranking, 1
    reread, lacking = _reread(snapshot, query, ranking, dict(zip(keys, table["text"].to_pylist(), strict=True)))
    return reread if settings.reread else ranking, lacking


def _reread(snapshot: Snapshot, query: str, ranking: Ranking, texts: dict[int, str]) -> tuple[Ranking, float]:
    """Pages past the pool keep their order, below it."""
    keys = [key for key in ranking.scores if serial_of(key) in snapshot.rows]
    titles = snapshot.catalog.table["title"]
    pool = [
        Candidate(serial := serial_of(key), key - serial, titles[snapshot.rows[serial]].as_py(), texts[key])
        for key in keys[: rereading.POOL]
    ]
    if not pool:
        return ranking, 1
    parts = np.zeros((3, len(keys)))
    parts[0] = [ranking.scaled[key] for key in keys]
    parts[1, : len(pool)], parts[2, : len(pool)], lacking = rereading.evidence(query, pool)
    scores = zip(keys, (rereading.WEIGHTS @ parts).tolist(), strict=True)
    return Ranking(dict(sorted(scores, key=lambda item: -item[1])), ranking.weight, 0), lacking


def vector_scores(
    snapshot: Snapshot, scope: Scope, channel: Channel, vector: Vectors, depth: int, effort: float
) -> dict[int, float]:
    """The cosine of each of the `depth` nearest pages; for text, that of its nearest passage."""
    k = depth if channel == "image" else 3 * depth
    while True:
        nearest = {"column": "vector", "q": vector, "k": k, "metric": "dot", "use_index": False}
        if snapshot.partitions[channel] and (scope.pages is None or scope.pages > _EXACT_PAGES):
            nearest |= search_options(k, effort)
        table = snapshot.vectors[channel].to_table(
            ["key", "_distance"], nearest=nearest, filter=scope.sql, prefilter=True
        )
        scores: dict[int, float] = {}
        for key, distance in zip(table["key"].to_pylist(), table["_distance"].to_pylist(), strict=True):
            if len(scores) < depth:
                scores.setdefault(key, 1 - distance)
        if len(scores) == depth or table.num_rows < k:
            return scores
        k *= 3
