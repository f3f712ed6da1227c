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
_ALIKE = 85  # of 100
_PROSE = 6000  # characters


def stands_alone(question: str, answer: str) -> bool:
    """It is a question, points at no source, and holds its answer only as one of several choices."""
    gives_away = mentions(answer, question) and not re.search(r"\bor\b", question)
    return (
        len(question.split()) + len(question) // 20 > 2
        and not gives_away
        and not _POINTS_AT_ITS_SOURCE.search(question)
    )


def telling_prose(question: str, answer: str, page: int, prose: Sequence[tuple[int, str]]) -> str:
    """The part of a document's prose that is likeliest to give the answer away, in reading order."""

    def likelihood(place: int) -> tuple[bool, bool, float]:
        at, text = prose[place]
        return mentions(answer, text), at == page, fuzz.token_set_ratio(question, text, processor=utils.default_process)

    chosen, room = [], _PROSE
    for place in sorted(range(len(prose)), key=likelihood, reverse=True):
        if room > 0:
            chosen.append((place, prose[place][1][:room]))
            room -= len(prose[place][1])
    return "\n".join(text for _, text in sorted(chosen))


class DuplicateFilter:
    """Questions that differ in a name and in their answers are two, however alike their words."""

    def __init__(self) -> None:
        self._asked: set[str] = set()
        self._by_answer: dict[str, list[str]] = defaultdict(list)

    def admits(self, question: str, answer: str) -> bool:
        """False for a near-duplicate of one that it has admitted."""
        words = " ".join(utils.default_process(question).split())
        rivals = self._by_answer[" ".join(utils.default_process(answer).split())]
        if words in self._asked or process.extractOne(words, rivals, scorer=fuzz.token_sort_ratio, score_cutoff=_ALIKE):
            return False
        self._asked.add(words)
        rivals.append(words)
        return True
