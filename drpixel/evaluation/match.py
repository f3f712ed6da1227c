"""Grades an answer without a judge."""

import re
import unicodedata
from decimal import Decimal

from drpixel.corpus.text import UNSPACED

_NUMBER = r"(?:(?<![\w)%-])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<!\w)(?=\.\d))(?:\.\d+)?"
_TOKEN = re.compile(rf"(?P<number>{_NUMBER})|[{UNSPACED}]|[^\W\d_{UNSPACED}]+[+#]*|%")
_IGNORED = {"an", "the"}  # not "a", which may be the name of a model or a vitamin
_SPELLED = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_SAME: dict[str, str | Decimal] = {"percent": "%", "true": "yes", "false": "no"}
_SAME |= {word: Decimal(number) for number, word in enumerate(_SPELLED)}
_QUALIFIERS = {"version", "hundred", "thousand", "million", "billion", "trillion", "k", "b", "bn"}
_VERSION = re.compile(r"(?<=[a-z]-\d)(?=[a-z]\b)")  # the o of GPT-4o
_MILLIONS = re.compile(r"(?<=\d)(?: ?M)\b")  # a small m is for metres


def matches(gold: str, answer: str) -> bool:
    """Whether the answer holds the gold answer's words and numbers in a row, whatever their case and punctuation."""
    wanted, given = _tokens(gold), _tokens(answer)
    if not wanted:
        return gold.strip() == answer.strip()
    if wanted in (["yes"], ["no"], ["a"]):  # "no" is also in "there is no doubt"
        return wanted in (given[:1], given[-1:])
    wanted = wanted[wanted[0] == "a" :]
    if len(wanted) == 2 and isinstance(wanted[0], Decimal) and isinstance(wanted[1], str) and given == wanted[:1]:
        return wanted[1] not in _QUALIFIERS  # the bare number, where the question had named the unit
    return any(
        given[start:end] == wanted
        and not (isinstance(wanted[-1], Decimal) and _QUALIFIERS.intersection(given[end : end + 1]))
        for start, end in enumerate(range(len(wanted), len(given) + 1))
    )


def _tokens(text: str) -> list[str | Decimal]:
    plain = unicodedata.normalize("NFKD", _MILLIONS.sub(" million", text.replace("−", "-"))).casefold()
    plain = _VERSION.sub(" version ", plain)
    found = _TOKEN.finditer(re.sub("[\u0300-\u036f]", "", plain))
    tokens = [
        Decimal(token[0].replace(",", "")) if token["number"] else _SAME.get(token[0], token[0]) for token in found
    ]
    return [token for token in tokens if token not in _IGNORED] or tokens
