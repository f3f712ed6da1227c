"""Measures of one ranking, as trec_eval defines them."""

import math
from collections.abc import Sequence

from drpixel.evaluation.question import Evidence

CUTOFFS = (1, 5, 10, 20)
DEPTH = max(CUTOFFS)

Place = tuple[str, int]
"""A document and a page of it."""


def ranking_measures(ranked: Sequence[Place], evidence: Sequence[Evidence]) -> dict[str, float]:
    """Recall@k (the share of the evidence in the top k), hit@k (whether any is), nDCG@10 and MRR of a ranking."""
    if not evidence:
        return {}
    gains = _gains(ranked, evidence)
    ideal = sorted((item.grade for item in evidence), reverse=True)
    return {
        **{f"recall@{k}": sum(gain > 0 for gain in gains[:k]) / len(evidence) for k in CUTOFFS},
        **{f"hit@{k}": float(any(gains[:k])) for k in CUTOFFS},
        "ndcg@10": _discounted(gains[:10]) / _discounted(ideal[:10]),
        "mrr": next((1 / rank for rank, gain in enumerate(gains, 1) if gain), 0.0),
    }


def _gains(ranked: Sequence[Place], evidence: Sequence[Evidence]) -> list[float]:
    """The relevance grade at each rank. A piece of evidence counts once, at its best rank."""
    left = sorted(evidence, key=lambda item: item.page is None)
    gains = []
    for place in ranked:
        found = next((item for item in left if item.covers(*place)), None)
        left = [item for item in left if item is not found]
        gains.append(found.grade if found else 0)
    return gains


def _discounted(gains: Sequence[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))
