"""Ranks the regions of the pages found by the question's words, to choose where the model looks."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from drpixel.agent.policies.guided.question_kinds import subject_words
from drpixel.agent.trajectory import View
from drpixel.documents.layout.boxes import share_within
from drpixel.documents.layout.text_layer import readable_regions, text_in
from drpixel.documents.page import Page, Region

_PAIR = 0.5  # the weight of two words found in the question's order, beside each word's own
_NEXT_PAGE = 0.9
_VISUAL = 1.25  # a table or chart has few words, and is often where the prose that matches points


@dataclass(frozen=True)
class Match:
    page: int  # an index into the pages given
    region: Region
    found: set[str]  # the question's words and pairs of words that it has
    match: float = 0  # 1 for the best region

    def repeats(self, other: "Match") -> bool:
        overlap = share_within(self.region.box, other.region.box) if self.page == other.page else 0
        return overlap > 0.7 or (overlap > 0.2 and self.region.kind == "text" and self.found <= other.found)


def coverage(question: str, pages: Sequence[Page]) -> float:
    """The share of the question's words that occur in the pages of a single document; 1 if one has no text."""
    wanted = set(subject_words(question))
    if not wanted or not all(page.blocks for page in pages):
        return 1.0
    found: dict[str, set[str]] = {}
    for page in pages:
        found.setdefault(page.doc, set()).update(subject_words(f"{page.title} {page.text}"))
    return max((len(wanted & words) / len(wanted) for words in found.values()), default=0.0)


def best_regions(question: str, pages: Sequence[Page], views: Sequence[View]) -> list[Match]:
    """The regions of `views`, which are in the order of a search: best first, and none twice for the same words."""
    wanted = _with_pairs(question)
    candidates = [
        Match(index, region, wanted & _with_pairs(region.text))
        for index, (page, view) in enumerate(zip(pages, views, strict=True))
        for region in (readable_regions(page) if view.is_page else [_as_region(view, page)])
    ]
    # A word that most regions have, such as the method's name, says little about which one is meant.
    counts = Counter(term for candidate in candidates for term in candidate.found)

    def score(one: Match) -> float:
        rarity = math.fsum(
            math.log(1 + len(candidates) / counts[term]) * (_PAIR if " " in term else 1) for term in one.found
        )
        return (1 + rarity) * _NEXT_PAGE**one.page * (1 if one.region.kind == "text" else _VISUAL)

    chosen: list[Match] = []
    for candidate in sorted(candidates, key=score, reverse=True):
        if not any(candidate.repeats(other) for other in chosen):
            chosen.append(candidate)
    return [replace(one, match=score(one) / score(chosen[0])) for one in chosen]


def _as_region(view: View, page: Page) -> Region:
    """A baseline's chunk or figure is one region already."""
    return (
        Region("figure", view.box, text_in(page, view.box))
        if view.box
        else Region("text", (0, 0, 1, 1), view.text or "")
    )


def _with_pairs(text: str) -> set[str]:
    words = subject_words(text)
    return {*words, *map(" ".join, pairwise(words))}
