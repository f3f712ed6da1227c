"""The checks on a question that need no model."""

import re
from collections import defaultdict
from collections.abc import Sequence

from rapidfuzz import fuzz, process, utils

from drpixel.evaluation.match import mentions

_WORK = "paper|article|study|work|document|report|text|passage|page|section|slide|table|figure|chart|image|equation"
_POINTS_AT_ITS_SOURCE = re.compile(
    rf"\b(this|these|that given|the (given|above|following|present|provided|current)) ({_WORK}|facts?)s?\b"
    r"|\b(in|of|to|from|by) the (paper|article|document|text|passage|page|slide|table|figure|chart|image)s?\s*([?,.]|$)"
    r"|\b(table|tab\.|figure|fig\.|equation|eq\.|section|appendix|slide|page)s? ?\(?(?-i:[A-Z]\.?)?\d"
    r"|\b(table|figure|section|appendix) (?-i:[IVX]+|[A-H])\b"
    r"|\b(our|we|shown (above|below|here))\b|\bthe (authors|proposed (method|model|approach))\b(?! (of|in|for)\b)",
    re.IGNORECASE,
)
_MIN_SIMILARITY = 85  # of 100
_MAX_PROSE = 6000  # characters


def stands_alone(question: str, answer: str) -> bool:
    """Whether a question is long enough, points at no source, and holds its answer only as one of several choices."""
    gives_away = mentions(answer, question) and not re.search(r"\bor\b", question)
    long_enough = len(question.split()) + len(question) // 20 > 2
    return long_enough and not gives_away and not _POINTS_AT_ITS_SOURCE.search(question)


def telling_prose(question: str, answer: str, page: int, prose: Sequence[tuple[int, str]]) -> str:
    """The part of a document's prose that is likeliest to give the answer away, in reading order."""

    def likelihood(place: int) -> tuple[bool, bool, float]:
        at, text = prose[place]
        return mentions(answer, text), at == page, fuzz.token_set_ratio(question, text, processor=utils.default_process)

    chosen, room = [], _MAX_PROSE
    for place in sorted(range(len(prose)), key=likelihood, reverse=True):
        if room > 0:
            chosen.append((place, prose[place][1][:room]))
            room -= len(prose[place][1])
    return "\n".join(text for _, text in sorted(chosen))


class DuplicateFilter:
    """Rejects a question that repeats an earlier one's words, or has similar words and the same answer."""

    def __init__(self) -> None:
        self._asked: set[str] = set()
        self._by_answer: dict[str, list[str]] = defaultdict(list)

    def admits(self, question: str, answer: str) -> bool:
        """Whether a question is new, in which case it is remembered."""
        words = " ".join(utils.default_process(question).split())
        same_answer = self._by_answer[" ".join(utils.default_process(answer).split())]
        similar = process.extractOne(words, same_answer, scorer=fuzz.token_sort_ratio, score_cutoff=_MIN_SIMILARITY)
        if words in self._asked or similar:
            return False
        self._asked.add(words)
        same_answer.append(words)
        return True
