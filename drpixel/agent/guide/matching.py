"""Where on a page to look. The text layer only points at regions; what they say is for the model to read."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from drpixel.agent.guide.parts import Kind, parts
from drpixel.corpus.page import Box, Page

_FUNCTION_WORDS = re.compile(
    "a|about|according|an|and|are|as|at|be|by|can|did|do|does|for|from|get|had|has|have|how|in|is|it|its|kind|many"
    "|much|of|on|or|paper|that|the|their|this|to|was|were|what|when|where|which|who|why|with"
)
_PAIR = 0.5  # the weight of two words found in the question's order, beside each word's own
_NEXT_PAGE = 0.9
_VISUAL = 1.25  # a table or chart has few words, and is often where the prose that matches points


@dataclass(frozen=True)
class Match:
    page: int  # an index into the pages given
    box: Box
    kind: Kind
    match: float  # 1 for the best region


@dataclass(frozen=True)
class _Candidate:
    page: int
    box: Box
    kind: Kind
    found: set[str]  # the question's words and pairs of words that it has

    def repeats(self, other: "_Candidate") -> bool:
        overlap = _share_within(self.box, other.box) if self.page == other.page else 0
        return overlap > 0.7 or (overlap > 0.2 and self.kind == "passage" and self.found <= other.found)


def terms(text: str) -> list[str]:
    """Words cut to five letters, a crude stem that suits many languages; ideographs one by one."""
    words = re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+", text.casefold())
    return [word.removesuffix("s")[:5] for word in words if not _FUNCTION_WORDS.fullmatch(word)]


def coverage(question: str, pages: Sequence[Page]) -> float:
    """The share of the question's words that occur in the pages of a single document; 1 if one has no text."""
    wanted = set(terms(question))
    if not wanted or not all(page.blocks for page in pages):
        return 1.0
    found: dict[str, set[str]] = {}
    for page in pages:
        found.setdefault(page.doc, set()).update(terms(f"{page.title} {page.text}"))
    return max((len(wanted & words) / len(wanted) for words in found.values()), default=0.0)


def best_regions(question: str, pages: Sequence[Page]) -> list[Match]:
    """Regions of `pages`, which are in the order of a search: best first, and none twice for the same words."""
    wanted = _with_pairs(terms(question))
    candidates = []
    for index, page in enumerate(pages):
        for box, kind in parts(page):
            text = " ".join(block.text for block in page.blocks if _share_within(block.box, box) > 0.5)
            candidates.append(_Candidate(index, box, kind, wanted & _with_pairs(terms(text))))
    # A word that most regions have, such as the method's name, says little about which one is meant.
    counts = Counter(term for candidate in candidates for term in candidate.found)

    def score(candidate: _Candidate) -> float:
        rarity = math.fsum(
            math.log(1 + len(candidates) / counts[term]) * (_PAIR if " " in term else 1) for term in candidate.found
        )
        return (1 + rarity) * _NEXT_PAGE**candidate.page * (1 if candidate.kind == "passage" else _VISUAL)

    chosen: list[_Candidate] = []
    for candidate in sorted(candidates, key=score, reverse=True):
        if not any(candidate.repeats(other) for other in chosen):
            chosen.append(candidate)
    return [Match(each.page, each.box, each.kind, score(each) / score(chosen[0])) for each in chosen]


def _with_pairs(words: list[str]) -> set[str]:
    return {*words, *map(" ".join, pairwise(words))}


def _share_within(box: Box, other: Box) -> float:
    width = min(box[2], other[2]) - max(box[0], other[0])
    height = min(box[3], other[3]) - max(box[1], other[1])
    return width / (box[2] - box[0]) * height / (box[3] - box[1]) if width > 0 and height > 0 else 0
