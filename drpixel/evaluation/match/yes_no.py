"""Reads an answer to a yes-or-no question."""

import re

from drpixel.evaluation.match.tokens import tokenize

_YES = "yes|true|correct|yeah|yep|indeed|ja|oui|si|sim|да|是的|是|对|はい"
_NO = "no|false|incorrect|nope|nein|non|nao|нет|否|不|not|いいえ"
_WORD = rf"(?:(?P<yes>{_YES})|{_NO})"
_OPENING = re.compile(rf"\W*{_WORD}(?:$| ?[^\w -]| -| (?:it|they|the|there|because|but|and|in|at all|really|quite)\b)")
_CLOSING = re.compile(
    rf"(?:[.,:;\n]|\b(?:is|are|so|say))\W{{0,3}}(?P<negated>not )?{_WORD}(?:\W{{0,3}}$|[.,:;]| that\b)"
)
_DOUBT = re.compile(
    r"\b(?:yes (?:or|and) no|no or yes|true or false|yes/no|unclear|unknown|uncertain|depends|whether|maybe|unable"
    r"|(?:not|no) (?:\w+ )?(?:sure|clear|know|say|tell|find|found|information|enough|answerable"
    r"|determined?|stated?|specif\w+|mention\w*))\b"
)
_NEGATED = re.compile(r"\b(?:is|are|was|were|do|does|did|has|have|can|could|will) (?:not|no)\b|\bnever\b|^no \w")


def as_gold(text: str) -> bool | None:
    """True for a bare yes, False for a bare no, and None for anything else."""
    word = re.fullmatch(rf"\W*{_WORD}\W*", text.lower())
    return bool(word["yes"]) if word else None


def as_answer(text: str, asked: frozenset[str]) -> bool | None:
    """Whether the answer says yes or no, in a word or by restating the question. None if it does neither."""
    text = text.lower()
    first = re.split(r"[.,;:](?!\d)", text, maxsplit=1)[0]
    if _DOUBT.search(first) or re.search(r"\b(?:actually|wait)\W{1,3}(?:yes|no)\b", text):
        return None
    if said := _OPENING.match(text):
        return bool(said["yes"])
    if said := _CLOSING.search(text):
        return bool(said["yes"]) != bool(said["negated"])
    missing = len(asked - {token.key for token in tokenize(first)})
    if _NEGATED.search(first):
        return False if 2 * missing <= len(asked) or len(first.split()) < 5 else None
    return True if (asked and not missing) or re.fullmatch(r"(?:it|they) (?:is|are|does|do|did|was)", first) else None
