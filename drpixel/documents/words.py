"""Splits text into the words that searches match: for the keyword index, the rerankers and the guided policy."""

import re
import threading
from functools import lru_cache

from Stemmer import Stemmer

from drpixel.documents.text import UNSPACED

LANCE_ANALYSIS = {"base_tokenizer": "icu/split"}
"""The tokenizer of Lance's keyword index, which also stems as English. ICU splits scripts without spaces."""

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+")
_FILLERS = frozenset(
    "a an and are as at be by did do does for from how in into is it its of on or that the their to "  # noqa: SIM905
    "was were what when where which who why with".split()
)


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.stemmer = Stemmer("english", 50_000)  # it keeps state, so threads cannot share one


_this_thread = _ThisThread()


@lru_cache(maxsize=512)  # an episode's searches find many of the same pages
def stems(text: str) -> list[str]:
    """The stem of each word in order, without words such as "the". The list is shared, so do not change it."""
    return _this_thread.stemmer.stemWords([word for word in _WORD.findall(text.lower()) if word not in _FILLERS])


def share_found(wanted: str, *texts: str) -> float:
    """The share of the distinct words of `wanted` that occur in any of `texts`; 1 if it has none."""
    words = set(stems(wanted))
    return 1 - len(words.difference(*map(stems, texts))) / max(1, len(words))
