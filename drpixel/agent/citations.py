"""Finds the citation marks in an answer, in all the forms that models write them."""

import re
from collections.abc import Iterator
from itertools import groupby

VIEW_ID = r"(?<![A-Za-z0-9_])[PG]\d{1,4}\\?_\d{1,4}(?![A-Za-z0-9_])"  # Markdown may escape the underscore

Piece = str | tuple[str, ...]
"""A run of text, or the view ids of one citation mark."""

_IDS = rf"{VIEW_ID}(?:(?:[ ,;&/–-]|\b(?:and|to)\b){{1,7}}{VIEW_ID}){{0,30}}"
_PLACE = r"(?:tables?|fig(?:ure)?s?|pages?|pp?|sec(?:tion)?s?|eq(?:uation)?s?|rows?|col(?:umn)?s?|slides?|appendix)"
_POINTER = r"(?:see(?: also)?|cf\.?|per|according to|(?:as )?(?:shown|stated|reported|seen|given) (?:in|on)|sources?:)"
_LEAD = rf"(?:, ?| ?\b(?!shown|stated|reported|seen|given)){_POINTER} "  # in "is not reported in", they are the claim
# What may stand beside the ids in round brackets, which otherwise hold part of the answer.
_LOCATOR = re.compile(
    rf"{VIEW_ID}|\b{_PLACE}\b\.?[ =]*(?:[A-Z]?\d[\d.–-]*[a-z]?|[IVX]+\b|[A-Z]\b)?|\b(?:doc|id)=\S+|[\"“][^\"”]*[\"”]"
    rf"|\b{_POINTER}|\b(?:and|in|on|of|from|the|results?|not|refs?|sources?|caption|top|bottom|left|right)\b|[\W_]",
    re.IGNORECASE,
)
_ID_AHEAD = rf"(?=[^][()【】（）\n]{{0,200}}?{VIEW_ID})"
_SQUARE = rf"\[{_ID_AHEAD}[^][\n]{{1,300}}\]"
_BRACKETS = rf"\[{_SQUARE}\]|{_SQUARE}(?:\([^()\s]{{0,300}}\))?|【{_ID_AHEAD}[^】\n]{{1,300}}】"
_MARK = re.compile(
    "|".join(
        [
            rf"^[ \t]*\[\^{VIEW_ID}\]:.*",  # a footnote's own line
            rf"\(\s?(?:{_POINTER} )?(?:(?:{_BRACKETS})[,; ]{{0,2}}){{1,30}}\)",
            rf"(?P<bold>\*{{1,2}}|`)(?:{_BRACKETS})(?P=bold)|<sup>[^<>]{{0,9}}{_IDS}[^<>]{{0,9}}</sup>",
            rf"[(（]{_IDS}[,;:] [^()（）\n]{{1,200}}[)）]",
            # These may hold part of the answer beside the ids: (41 m, P0_0), or an interval such as [0.2, 0.5; P0_0].
            rf"(?P<round>[(（]{_ID_AHEAD}[^()（）\n]{{1,300}}[)）]|(?=\[[-−]?\d){_SQUARE})",
            rf"(?:{_LEAD})?(?:{_BRACKETS})(?:[,;]? ?(?:{_BRACKETS})){{0,30}}",
            rf"<cite\b[^<>]{{0,300}}>\s?{_IDS}\s?</cite>|</?cite\b[^<>]{{0,300}}>",
            rf"(?:\\cite)?\{{{_IDS}\}}|<{_IDS}>",
            rf"{_LEAD}(?:(?:page|result) )?{_IDS}",
        ]
    ),
    re.IGNORECASE | re.MULTILINE,
)
_LAST_IDS = re.compile(rf"(?<=[^\s(]) ?{_IDS}(?=[.)]?\s*$)")
_OPENING_IDS = re.compile(rf"{_IDS}(?= (?:shows?|says?|states?|reports?|gives?|lists?)\b)")
_REJECTED = re.compile(rf"\b(?:not|unlike|except|rather than) (?:in |on )?{_IDS}", re.IGNORECASE)


def pieces(answer: str) -> list[Piece]:
    """Splits an answer into its text and its marks, in order.

    An id outside any mark stays text and cites nothing: it may be a page that the model rejects, or a pin's name.
    """
    found = list(_split(answer))
    if len(found) == 1:  # with no other mark, an id that ends the answer or speaks in it is its evidence
        if mark := _OPENING_IDS.match(answer):
            found = ["The source", _ids(mark[0]), answer[mark.end() :]]
        elif mark := _LAST_IDS.search(answer):
            found = [answer[: mark.start()], _ids(mark[0]), answer[mark.end() :]]
    return _tidied(found)


def cited_ids(answer: str) -> list[str]:
    return [name for piece in pieces(answer) if isinstance(piece, tuple) for name in piece]


def without_citations(answer: str) -> str:
    return "".join(piece for piece in pieces(answer) if isinstance(piece, str))


def _split(answer: str) -> Iterator[Piece]:
    start = 0
    for mark in _MARK.finditer(answer):
        if mark["round"] and _LOCATOR.sub("", mark[0]):
            if not (inner := re.search(rf"(?:[,;] ?| {_POINTER} ){_IDS}", mark[0])):
                continue
            yield answer[start : mark.start() + inner.start()]
            yield _ids(inner[0])
            start = mark.start() + inner.end()
        else:
            yield answer[start : mark.start()]
            yield _ids(mark[0])
            start = mark.end()
    yield answer[start:]


def _ids(mark: str) -> tuple[str, ...]:
    """The ids in a mark, with those between the ends of a range such as P0_0-P0_2."""
    mark = _REJECTED.sub("", mark).replace("\\", "").upper()
    names = re.findall(VIEW_ID, mark)
    for call, first, last in re.findall(r"([PG]\d+)_(\d{1,2}) ?(?:[–-]|TO) ?\1_(\d{1,2})\b", mark):
        names += [f"{call}_{rank}" for rank in range(int(first), int(last))]
    return tuple(dict.fromkeys(names))


def _tidied(found: list[Piece]) -> list[Piece]:
    """Drops the space before each mark, and the punctuation that a mark leaves alone at a sentence's start."""
    tidy: list[Piece] = []
    before = ""  # the last text that was kept
    for place, piece in enumerate(found):
        if isinstance(piece, str):
            if place and (not before or before.endswith((".", "!", "?", "\n"))):
                piece = re.sub(r"^ ?[.,:]", "", piece)
            piece = piece if before else piece.lstrip()
            if place + 1 < len(found) and not re.match(r"\w", str(found[place + 2])):
                piece = piece.rstrip(" \t")
            before = piece or before
        if piece:
            tidy.append(piece)
    for place in reversed(range(len(tidy))):
        if isinstance(last := tidy[place], str):
            tidy[place] = last.rstrip()
            if tidy[place]:
                break
    runs = groupby(filter(None, tidy), lambda piece: isinstance(piece, str))
    return [_joined(list(run)) for _, run in runs]


def _joined(run: list[Piece]) -> Piece:
    texts = [piece for piece in run if isinstance(piece, str)]
    return "".join(texts) if texts else tuple(dict.fromkeys(name for piece in run for name in piece))
