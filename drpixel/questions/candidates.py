"""Finds the regions of a document that questions can be asked about, and its summary."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

from drpixel.documents.layout.boxes import enclosing, same_column
from drpixel.documents.layout.captions import caption_of
from drpixel.documents.page import Box, Region, RegionKind

Layout = Mapping[int, Sequence[Region]]
"""A document's regions, by page."""

_BODY = ("text", "list-item")
_ABSTRACT = re.compile(r"\W*(a ?b ?s ?t ?r ?a ?c ?t|(executive )?summary)\b[\s.:—–-]*", re.IGNORECASE)
_BACK_MATTER = re.compile(
    r"[\W\d]*(references|bibliography|acknowledge?ments?|(table of )?contents)\W*$", re.IGNORECASE
)
_CITATION = re.compile(r"\b(arXiv|Proceedings|preprint|doi|pp\.|pages \d)")
_PASSAGE, _SLIDE = 200, 50  # the least characters of a paragraph, and of a page that has only short lines
_SUMMARY, _MATERIAL, _NEARBY = 1200, 4000, 1500  # the most characters that the model is given of each
_LEAST_FIGURE = 0.02  # of the page


@dataclass(frozen=True)
class Candidate:
    modality: RegionKind
    page: int
    box: Box
    text: str
    nearby: str = ""  # its caption and the prose around it


def summary_of(layout: Layout) -> str:
    """The document's abstract, or its opening words if it has none, as reports and slides may not."""
    opening = [list(filter(_is_prose, layout[page])) for page in sorted(layout)[:3]]
    for regions in opening:
        for region in regions:
            if heading := _ABSTRACT.match(region.text):
                body = takewhile(lambda other: other.label in _BODY, _beneath(region, regions))
                if text := " ".join([region.text[heading.end() :], *(other.text for other in body)]).strip():
                    return text[:_SUMMARY]
    return " ".join(region.text for regions in opening for region in regions)[:_SUMMARY]


def _beneath(region: Region, page: Sequence[Region]) -> list[Region]:
    """The regions below this one in its column. Reading order may jump to the other column after a heading."""
    column = (other for other in page if other.box[1] > region.box[1] and same_column(other.box, region.box))
    return sorted(column, key=lambda other: other.box[1])


def prose_of(layout: Layout) -> list[tuple[int, str]]:
    """Each paragraph, heading and caption, with its page."""
    return [(page, region.text) for page, regions in layout.items() for region in regions if _is_prose(region)]


def candidates_of(layout: Layout) -> Iterator[Candidate]:
    summary, in_back_matter = summary_of(layout), False
    for page, regions in layout.items():
        body = []
        for region in regions:
            if region.label in ("section-header", "title"):
                in_back_matter = bool(_BACK_MATTER.match(region.text))
            if region.label in _BODY and not in_back_matter and len(_CITATION.findall(region.text)) < 2:
                body.append(region)
            elif _is_substantial(region):
                yield Candidate(region.kind, page, region.box, region.text[:_MATERIAL], _nearby(region, regions))
        yield from (one for one in _passages(page, body) if len(layout) == 1 or one.text[-100:] not in summary)


def _passages(page: int, body: Sequence[Region]) -> list[Candidate]:
    paragraphs = [[region] for region in body if len(region.text) >= _PASSAGE]
    passages = []
    for group in paragraphs or [list(body)]:
        if len(text := "\n".join(region.text for region in group)) >= _SLIDE:
            passages.append(Candidate("text", page, enclosing(region.box for region in group), text[:_MATERIAL]))
    return passages


def _is_substantial(region: Region) -> bool:
    left, top, right, bottom = region.box
    if region.kind == "figure":
        return (right - left) * (bottom - top) >= _LEAST_FIGURE
    if region.kind == "table":
        return "\n" in region.text and "|" in region.text
    return region.kind == "equation" and right - left >= 0.1


def _nearby(region: Region, page: Sequence[Region]) -> str:
    place = page.index(region)
    around = [other.text for other in page[max(0, place - 2) : place + 3] if other.label in _BODY]
    return "\n".join(filter(None, [caption_of(region, page), *around]))[:_NEARBY]


def _is_prose(region: Region) -> bool:
    return region.kind == "text" and region.label not in ("page-header", "page-footer")
