"""Reorders BM25's best pages by what BM25 cannot see: titles, phrases, and where a document first says a thing.

A question names a document and asks for a detail. BM25 favours the page that repeats the name most, though the
name is true of every page. So a word or phrase of the title counts in full for each page, which leaves the
detail to decide between them. Rarity is measured among these pages alone, as it is they that must be told apart.
"""

import re
import threading
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer

POOL = 60
WEIGHTS = (0.2, 0.5, 0.3)
"""Of BM25, words and phrases. benchmarks/retrieval.py cross-validates them."""

_K1, _B = 1.2, 0.75
_WORD = re.compile(r"\w+")
_FILLERS = frozenset(
    "a an and are as at be by did do does for from how in into is it its of on or that the their to "  # noqa: SIM905
    "was were what when where which who why with".split()
)

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Candidate:
    serial: int
    page: int
    title: str
    text: str


def evidence(query: str, pool: Sequence[Candidate]) -> tuple[Scores, Scores, float]:
    """For each page, how well it has the query's words and its phrases, as shares of the best page's score.

    And the least share of the query's words that any page lacks.
    """
    asked, texts = _stems(query), [_stems(page.text) for page in pool]
    words, phrases = list(dict.fromkeys(asked)), list(dict.fromkeys(pairwise(asked)))
    titles = [set(_stems(page.title)) for page in pool]
    lengths = np.array([len(text) + 1 for text in texts], float)

    counts = _counts(words, texts)
    serials, numbers = np.array([(page.serial, page.page) for page in pool]).T
    earlier = (serials == serials[:, None]) & (numbers < numbers[:, None])
    novelty = (1 + earlier.astype(float) @ (counts > 0)) ** -0.5  # a term is explained where it first comes up
    in_title = [[word in title for word in words] for title in titles]
    by_words = _bm25(counts, lengths, in_title, novelty)
    lacking = 1 - np.logical_or(counts, in_title).sum(1).max() / max(1, len(words))

    in_title = [[title.issuperset(phrase) for phrase in phrases] for title in titles]
    return by_words, _bm25(_counts(phrases, map(pairwise, texts)), lengths, in_title, 1.0), float(lacking)


def _counts(terms: Sequence[Hashable], texts: Iterable[Iterable[Hashable]]) -> Scores:
    """Pages x terms."""
    wanted = frozenset(terms).__contains__
    return np.array(
        [[found[term] for term in terms] for found in (Counter(filter(wanted, text)) for text in texts)], float
    )


def _bm25(counts: Scores, lengths: Scores, in_title: list[list[bool]], discount: Scores | float) -> Scores:
    holders = (counts > 0).sum(0)
    rarity = np.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5))
    presence = counts / (counts + _K1 * (1 - _B + _B * lengths[:, None] / lengths.mean()))
    scores = np.where(in_title, 1, presence * discount) @ rarity
    return scores / (scores.max() or 1)


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.stemmer = Stemmer("english", 50_000)  # it keeps state, so threads cannot share one


_this_thread = _ThisThread()


@lru_cache(maxsize=512)  # an episode's searches find many of the same pages
def _stems(text: str) -> list[str]:
    return _this_thread.stemmer.stemWords([word for word in _WORD.findall(text.lower()) if word not in _FILLERS])
