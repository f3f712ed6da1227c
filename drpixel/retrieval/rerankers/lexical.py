"""Reorders BM25's best pages by what BM25 cannot see: titles, phrases, and where a document first says a thing.

A question names a document and asks for a detail. BM25 favours the page that repeats the name most, though the
name is true of every page. So a word or phrase of the title counts in full for each page, which leaves the
detail to decide between them. Rarity is measured among these pages alone, as it is they that must be told apart.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from drpixel.corpus.tables import serial_of
from drpixel.documents.words import stems
from drpixel.index.query import Query, Ranking
from drpixel.retrieval.fusion import Fused, fuse

WEIGHTS = (0.2, 0.5, 0.3)
"""Of BM25, words and phrases. benchmarks/retrieval.py cross-validates them."""

_K1, _B = 1.2, 0.75

Scores = NDArray[np.float64]


def rerank(query: Query, fused: Fused) -> Fused:
    """Rescores the keyword ranking, and fuses the rankings again."""
    if not query.settings.reread:
        return fused
    return fuse([_rescore(query, ranking) if ranking.texts else ranking for ranking in fused.rankings])


def _rescore(query: Query, ranking: Ranking) -> Ranking:
    """Rescores a keyword ranking. The pages whose text was not kept stay in their order, below the others."""
    keys = [key for key in ranking.scores if serial_of(key) in query.snapshot.rows]
    parts = np.zeros((3, len(keys)))
    parts[0] = [ranking.scaled[key] for key in keys]
    parts[1:, : len(ranking.texts)] = _word_and_phrase_scores(query, ranking.texts)
    scores = zip(keys, (WEIGHTS @ parts).tolist(), strict=True)
    return replace(ranking, scores=dict(sorted(scores, key=lambda item: -item[1])), floor=0)


def _word_and_phrase_scores(query: Query, pool: Mapping[int, str]) -> tuple[Scores, Scores]:
    """For each page, how well it has the query's words and its phrases, as shares of the best page's score."""
    asked, texts = stems(query.text), list(map(stems, pool.values()))
    words, phrases = list(dict.fromkeys(asked)), list(dict.fromkeys(pairwise(asked)))
    titles = [set(stems(query.title_of(key))) for key in pool]
    lengths = np.array([len(text) + 1 for text in texts], float)

    counts = _counts(words, texts)
    serials, numbers = np.array([(serial_of(key), key) for key in pool]).T
    earlier = (serials == serials[:, None]) & (numbers < numbers[:, None])
    novelty = (1 + earlier.astype(float) @ (counts > 0)) ** -0.5  # a term is explained where it first comes up
    in_title = [[word in title for word in words] for title in titles]
    by_words = _bm25(counts, lengths, in_title, novelty)

    in_title = [[title.issuperset(phrase) for phrase in phrases] for title in titles]
    return by_words, _bm25(_counts(phrases, map(pairwise, texts)), lengths, in_title, 1.0)


def _counts(terms: Sequence[Hashable], texts: Iterable[Iterable[Hashable]]) -> Scores:
    """How often each term occurs in each text, as pages x terms."""
    wanted = frozenset(terms).__contains__
    counters = (Counter(filter(wanted, text)) for text in texts)
    return np.array([[counter[term] for term in terms] for counter in counters], float)


def _bm25(counts: Scores, lengths: Scores, in_title: list[list[bool]], discount: Scores | float) -> Scores:
    page_counts = (counts > 0).sum(0)
    rarity = np.log(1 + (len(counts) - page_counts + 0.5) / (page_counts + 0.5))
    presence = counts / (counts + _K1 * (1 - _B + _B * lengths[:, None] / lengths.mean()))
    scores = np.where(in_title, 1, presence * discount) @ rarity
    return scores / (scores.max() or 1)
