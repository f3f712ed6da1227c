"""Where on a page to look. The text layer only points at regions; what they say is for the model to read."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from drpixel.documents.layout.boxes import share_within
from drpixel.documents.layout.text_layer import readable_regions
from drpixel.documents.page import Box, Page, RegionKind
from drpixel.documents.words import stems

_PAIR = 0.5  # the weight of two words found in the question's order, beside each word's own
_NEXT_PAGE = 0.9
_VISUAL = 1.25  # a table or chart has few words, and is often where the prose that matches points


@dataclass(frozen=True)
class Match:
    page: int  # an index into the pages given
    box: Box
    kind: RegionKind
    match: float  # 1 for the best region


@dataclass(frozen=True)
class _Candidate:
    page: int
    box: Box
    kind: RegionKind
    found: set[str]  # the question's words and pairs of words that it has

    def repeats(self, other: "_Candidate") -> bool:
        overlap = share_within(self.box, other.box) if self.page == other.page else 0
        return overlap > 0.7 or (overlap > 0.2 and self.kind == "text" and self.found <= other.found)


def coverage(question: str, pages: Sequence[Page]) -> float:
    """The share of the question's words that occur in the pages of a single document; 1 if one has no text."""
    wanted = set(stems(question))
    if not wanted or not all(page.blocks for page in pages):
        return 1.0
    found: dict[str, set[str]] = {}
    for page in pages:
        found.setdefault(page.doc, set()).update(stems(f"{page.title} {page.text}"))
    return max((len(wanted & words) / len(wanted) for words in found.values()), default=0.0)


def best_regions(question: str, pages: Sequence[Page]) -> list[Match]:
    """Regions of `pages`, which are in the order of a search: best first, and none twice for the same words."""
    wanted = _with_pairs(stems(question))
    candidates = []
    for index, page in enumerate(pages):
        for region in readable_regions(page):
            candidates.append(_Candidate(index, region.box, region.kind, wanted & _with_pairs(stems(region.text))))
    # A word that most regions have, such as the method's name, says little about which one is meant.
    counts = Counter(term for candidate in candidates for term in candidate.found)

    def score(candidate: _Candidate) -> float:
        rarity = math.fsum(
            math.log(1 + len(candidates) / counts[term]) * (_PAIR if " " in term else 1) for term in candidate.found
        )
        return (1 + rarity) * _NEXT_PAGE**candidate.page * (1 if candidate.kind == "text" else _VISUAL)

    chosen: list[_Candidate] = []
    for candidate in sorted(candidates, key=score, reverse=True):
        if not any(candidate.repeats(other) for other in chosen):
            chosen.append(candidate)
    return [Match(each.page, each.box, each.kind, score(each) / score(chosen[0])) for each in chosen]


def _with_pairs(words: list[str]) -> set[str]:
    return {*words, *map(" ".join, pairwise(words))}
