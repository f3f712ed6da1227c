"""Where on a page to look. The text layer only points at regions; what they say is for the model to read."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from drpixel.corpus.page import Block, Box, Page

_CAPTION = re.compile(r"(fig(ure|\.)?|tab(le|\.)|chart|exhibit)\s*[A-Z]?\d[\d.]*\s*([:.|—–-]|(?-i:[A-Z]))", re.I)
_FUNCTION_WORDS = re.compile(
    "a|about|according|an|and|are|as|at|be|by|can|did|do|does|for|from|get|had|has|have|how|in|is|it|its|kind|many"
    "|much|of|on|or|paper|that|the|their|this|to|was|were|what|when|where|which|who|why|with"
)
_HALVES: tuple[Box, ...] = ((0, 0, 1, 0.55), (0, 0.45, 1, 1))
_MARGIN = 0.01
_TALLEST = 0.45
_MOST_ANCHORS = 300


@dataclass(frozen=True)
class Region:
    page: int  # an index into the pages given
    box: Box
    match: float  # 1 for the best region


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


def best_regions(question: str, pages: Sequence[Page]) -> list[Region]:
    """Regions of `pages`, which are in the order of a search, best first and without much overlap."""
    candidates = [
        (index, box, terms(" ".join(block.text for block in page.blocks if _share_within(block.box, box) > 0.5)))
        for index, page in enumerate(pages)
        for box in dict.fromkeys(_boxes(page))
    ]
    wanted = _with_pairs(terms(question))
    found = [wanted & _with_pairs(words) for _, _, words in candidates]
    # A word that most regions have, such as the method's name, says little about which one is meant.
    counts = Counter(term for matched in found for term in matched)
    weight = {term: math.log(1 + len(found) / count) * (0.5 if " " in term else 1) for term, count in counts.items()}
    scores = [
        (1 + sum(weight[term] for term in sorted(matched))) * 0.9**index
        for (index, _, _), matched in zip(candidates, found, strict=True)
    ]
    regions: list[Region] = []
    for score, (index, box, _) in sorted(zip(scores, candidates, strict=True), key=lambda pair: -pair[0]):
        if all(other.page != index or _share_within(box, other.box) < 0.7 for other in regions):
            regions.append(Region(index, box, score / max(scores)))
    return regions


def _with_pairs(words: list[str]) -> set[str]:
    return {*words, *map(" ".join, pairwise(words))}


def _boxes(page: Page) -> Iterator[Box]:
    blocks = [block for block in page.blocks if block.box[0] < block.box[2] and block.box[1] < block.box[3]]
    if not blocks:
        yield from _HALVES
    # Short blocks are mostly cells and labels, which come with their caption; but a form may have no others.
    anchors = [block for block in blocks if len(block.text) > 40 or _CAPTION.match(block.text)]
    for block in (anchors if len(anchors) > 2 else blocks)[:_MOST_ANCHORS]:
        yield _padded((_captioned if _CAPTION.match(block.text) else _surroundings)(block, blocks))


def _captioned(caption: Block, blocks: Sequence[Block]) -> Box:
    """A caption with its figure or table: all that lies between the prose above and the prose below."""
    left, top, right, bottom = caption.box
    column = _column(caption, blocks)
    walls = [block.box for block in column if block is not caption and (_is_prose(block) or _CAPTION.match(block.text))]
    above = max([0.03, top - _TALLEST, *(box[3] + _MARGIN for box in walls if box[3] <= top + _MARGIN)])
    below = min([0.97, bottom + _TALLEST, *(box[1] - _MARGIN for box in walls if box[1] >= bottom - _MARGIN)])
    inside = [block.box for block in column if above - _MARGIN <= block.box[1] and block.box[3] <= below + _MARGIN]
    is_table = caption.text[:3].lower() == "tab"
    if is_table:  # tables are text, so they end where their blocks do; a picture has none
        above, below = min([top, *(box[1] for box in inside)]), max([bottom, *(box[3] for box in inside)])
    elif top - above > 0.08:  # a figure's caption is usually under it
        below = bottom
    beside = inside if is_table else [*inside, *walls]
    edges = [edge for box in beside if box[2] - box[0] < 2 * (right - left) or box in inside for edge in box[::2]]
    return min([left, *edges]), min(top, above), max([right, *edges]), max(bottom, below)


def _surroundings(anchor: Block, blocks: Sequence[Block]) -> Box:
    """A block with its nearest neighbours, until it is no longer a strip that the model would stretch."""
    left, top, right, bottom = anchor.box
    middle = (top + bottom) / 2
    for block in sorted(_column(anchor, blocks), key=lambda block: max(block.box[1] - middle, middle - block.box[3])):
        if bottom - top >= max(0.1, 0.2 * (right - left)):
            break
        x0, y0, x1, y1 = block.box
        if max(bottom, y1) - min(top, y0) <= 0.25 and x1 - x0 < max(0.5, 1.5 * (right - left)):
            left, top, right, bottom = min(left, x0), min(top, y0), max(right, x1), max(bottom, y1)
    lack = max(0, 0.2 * (right - left) - (bottom - top)) / 2
    return left, top - lack, right, bottom + lack


def _column(anchor: Block, blocks: Sequence[Block]) -> list[Block]:
    return [block for block in blocks if block.box[0] < anchor.box[2] and anchor.box[0] < block.box[2]]


def _is_prose(block: Block) -> bool:
    words = block.text.split()
    return len(words) >= 15 and sum(word.isalpha() and word.islower() for word in words) > 0.45 * len(words)


def _padded(box: Box) -> Box:
    left, top = (round(max(0, edge - _MARGIN), 3) for edge in box[:2])
    right, bottom = (round(min(1, edge + _MARGIN), 3) for edge in box[2:])
    return left, top, right, bottom


def _share_within(box: Box, other: Box) -> float:
    width = min(box[2], other[2]) - max(box[0], other[0])
    height = min(box[3], other[3]) - max(box[1], other[1])
    return width / (box[2] - box[0]) * height / (box[3] - box[1]) if width > 0 and height > 0 else 0
