"""Decides whether an answer gives the gold answer."""

import re
from itertools import islice

from drpixel.evaluation.match import numbers, phrases, yes_no
from drpixel.evaluation.match.commitment import commits, listed_beside
from drpixel.evaluation.match.plain import plain
from drpixel.evaluation.match.stance import Answer, Stance, conclusion, read
from drpixel.evaluation.match.tokens import Token, tokenize, words

_MOST_PLACES = 8  # of one gold in one answer; each costs a pass over the answer
_NO_ANSWER = re.compile(
    r"(?i)\W*(?:not[ _]found|not answerable|unanswerable|i (?:could|can|do|did) not (?:find|know|determine|tell))\b"
)
_SECOND_GUESS = re.compile(r"(?i)\b(?:could|might|may) (?:also|equally|as well) be\b|\balternatively\b|\. or \w")
_NOTHING = re.compile(r"(?i)^\W*(?:none\b|no (?=\w)|there (?:are|is|were|was) (?:no|none)\b)")
_LEADS = words("a between from in on at by version v")


def matches(gold: str, answer: str, question: str = "") -> bool:
    """Whether the answer commits to the gold answer, however it spells it.

    The question helps to tell the answer from what is only repeated or said beside it.
    """
    if gold.strip() == answer.strip():
        return True
    text, asked = plain(conclusion(answer)), tokenize(plain(question))
    wanted = plain(gold)
    if (polarity := yes_no.as_gold(wanted)) is not None:
        return yes_no.as_answer(text, frozenset(token.key for token in asked if token.is_content)) is polarity
    if _NO_ANSWER.match(wanted) or _NO_ANSWER.match(text):
        return bool(_NO_ANSWER.match(wanted) and _NO_ANSWER.match(text))
    if _SECOND_GUESS.search(text) and not _SECOND_GUESS.search(wanted):
        return False
    if wanted == "0":
        text = _NOTHING.sub("0 ", text)
    bold = tokenize(plain("; ".join(re.findall(r"\*\*([^*\n]{1,80})\*\*", answer))))
    given = read(text, frozenset(token.key for token in asked), frozenset(token.key for token in bold))
    if not tokenize(wanted):
        return bool(wanted) and wanted.casefold() == text.strip(". ").casefold()
    if any(_gives(form, given) for form in _forms(wanted, given)):
        return True
    items = [_core(tokenize(plain(item)), given.asked) for item in _items(gold)]
    return len(items) > 1 and all(items) and _gives_all(items, given)


def mentions(gold: str, text: str) -> bool:
    """Whether the gold answer stands anywhere in the text, even as one of many or denied."""
    wanted, given = _core(tokenize(plain(gold)), frozenset()), read(plain(text))
    return bool(wanted and _spans(wanted, given))


def includes(point: str, answer: str) -> bool:
    """Whether the answer makes this point, among any others, and does not deny it."""
    wanted, given = _core(tokenize(plain(point)), frozenset()), read(plain(answer))
    return bool(wanted) and any(_stance(given, span) < Stance.DENIED for span in _spans(wanted, given))


def _forms(gold: str, answer: Answer) -> list[list[Token]]:
    """The gold's tokens, and those of the shorter forms that are as good."""
    forms = [gold]
    if aside := re.fullmatch(r"([^()]+) \(([^()]+)\)\W*", gold):
        short, long = sorted(aside.groups(), key=len)
        if " " not in short and sum(map(str.isupper, short)) > 1 and short[0].lower() == long[0].lower():
            forms += [short, long]
    person = re.fullmatch(r"(?:[A-Z][a-z]*\.? ){1,3}([A-Z][a-z]+)", gold)
    if person and "who" in answer.asked and sum(token.is_name for token in answer.tokens) == 1:
        forms.append(person[1])
    return [core for form in forms if (core := _core(tokenize(form), answer.asked))]


def _core(gold: list[Token], asked: frozenset[str]) -> list[Token]:
    """The gold without the words that an answer may leave out, such as the "p" of "p < 0.05"."""
    while len(gold) > 1 and (
        (gold[0].key in _LEADS and (gold[1].gap == " " or gold[1].amount) and gold[0].text != "A")
        or (gold[0].text == "A" and gold[1].gap == " " and gold[1].text.islower())
        or (not gold[0].amount and gold[1].amount and ("=" in gold[1].gap or gold[1].text[0] in "<>"))
    ):
        gold = gold[1:]
    if len(gold) > 1 and gold[-1].key in phrases.LEGAL_FORMS:
        return gold[:-1]
    if len(gold) > 1 and not gold[0].amount and gold[-1].gap == " " and gold[-1].text.islower():
        return gold[:-1] if gold[-1].key in phrases.GENERIC | asked else gold
    return gold


def _items(gold: str) -> list[str]:
    """The items of a gold that is a list, in brackets or in a few words each."""
    if re.fullmatch(r"(?s)\s*\[.*\]\s*", gold) and (quoted := re.findall(r"'([^']*)'|\"([^\"]*)\"", gold)):
        return [single or double for single, double in quoted]
    items = re.split(r"[,;] (?:and )?| and | & |[、，和\n]", gold.strip("[] \n"))
    return items if all(len(item.split()) < 6 for item in items) else []


def _spans(gold: list[Token], answer: Answer) -> list[range]:
    if numbers.is_quantity(gold):
        return [range(at, at + 1) for at in numbers.places(gold, answer)]
    return [span for span in phrases.spans(gold, answer.tokens) if phrases.is_whole(answer, span)]


def _gives(gold: list[Token], answer: Answer) -> bool:
    spans = _spans(gold, answer)
    starts = {span.start for span in spans}
    claims = (span for span in spans if _stance(answer, span) <= Stance.BACKGROUND)
    for span in islice(claims, _MOST_PLACES):
        # "0.38, or 38%" restates the gold, and is not a list.
        if any(answer.key(at) != answer.key(span.start) and at not in starts for at in listed_beside(answer, span)):
            return False
        if commits(answer, span, gold):
            return True
    return False


def _stance(answer: Answer, span: range) -> Stance:
    return Stance.DENIED if answer.is_dismissed(span.stop) else answer.stances[span.start]


def _gives_all(items: list[list[Token]], answer: Answer) -> bool:
    """Whether the answer lists every item, in any order, and nothing else beside them."""
    taken: set[int] = set()
    chosen = []
    for item in sorted(items, key=len, reverse=True):  # "West Covina" before "Covina"
        free = (span for span in _spans(item, answer) if taken.isdisjoint(span))
        span = next((span for span in free if _stance(answer, span) < Stance.DENIED), None)
        if span is None:
            return False
        taken.update(span)
        chosen.append(span)
    is_choice = any(answer.key(span.start - 1) == "or" for span in chosen)
    return not is_choice and all(at in taken for span in chosen for at in listed_beside(answer, span))
