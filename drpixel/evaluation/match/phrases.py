"""Finds a gold name or phrase in an answer."""

from collections.abc import Iterator
from dataclasses import replace

from drpixel.evaluation.match.quantities import same_amount
from drpixel.evaluation.match.stance import NEGATIONS, Answer
from drpixel.evaluation.match.tokens import Token, words

LEGAL_FORMS = words("inc ltd llc llp plc gmbh corp corporation")
GENERIC = (
    words(
        "model dataset benchmark corpus optimizer optimiser method algorithm library framework toolkit approach metric "
        "score loss function architecture encoder search api company city activation based"
    )
    | LEGAL_FORMS
)
_VARIANTS = words("turbo mini nano pro plus max ultra lite flash xl xxl large base small tiny instruct v")
_PREFIXES = words("north south east west northern southern eastern western new non semi anti state vice deputy root")
_CHANGES = words("increase decrease")
_MOST_SKIPPED = 2


def spans(gold: list[Token], tokens: list[Token]) -> Iterator[range]:
    """Every place where the gold's tokens stand in their order."""
    is_prose = sum(token.is_content and token.text.islower() for token in gold) > 2
    for start in range(len(tokens)):
        want, at, skipped = 0, start, 0
        while want < len(gold) and at < len(tokens):
            if step := _step(gold[want : want + 6], tokens[at : at + 6]):
                want, at, skipped = want + step[0], at + step[1], 0
            elif want and gold[want - 1].key in _CHANGES and {gold[want].key, tokens[at].key} & {"by", "of"}:
                want, at = want + (gold[want].key in ("by", "of")), at + (tokens[at].key in ("by", "of"))
            elif want and is_prose and skipped < _MOST_SKIPPED and tokens[at].key not in NEGATIONS:
                at, skipped = at + 1, skipped + 1
            else:
                break
        if want == len(gold):
            yield range(start, at)


def _step(gold: list[Token], given: list[Token]) -> tuple[int, int] | None:
    """How many tokens at the start of each side say the same thing."""
    if gold[0].amount and given[0].amount:
        return (1, 1) if same_amount(replace(gold[0].amount, slack=0), given[0].amount) else None
    if gold[0].key == given[0].key:
        return 1, 1
    if size := _spelled_out(gold[0], given):
        return 1, size
    return (size, 1) if (size := _spelled_out(given[0], gold)) else None


def _spelled_out(word: Token, parts: list[Token]) -> int:
    """How many of the parts make up the word, as its two halves or as the words of an acronym."""
    if word.amount or word.key[:1] != parts[0].key[:1] or len(parts) < 2:
        return 0
    if word.key in (parts[0].text.casefold() + parts[1].key, (parts[0].text + parts[1].text).casefold()):
        return 2
    size = len(word.text)
    initials = "".join(part.text[0] for part in parts[:size] if len(part.text) > 2 or part.text.isupper())
    return size if word.text.isupper() and initials.upper() == word.text else 0


def is_whole(answer: Answer, span: range) -> bool:
    """Whether the span is not part of a longer name, as GPT-4 is of GPT-4o."""
    first, last = answer.tokens[span[0]], answer.tokens[span[-1]]
    before = answer.key(span.start - 1)
    if before and ((first.is_joined and before != "v") or (first.gap == " " and before in _PREFIXES - answer.asked)):
        return False
    if first.text == "a" and len(span) == 1 and len(answer.tokens) > 1 and "(" not in first.gap:
        return False
    if span.stop == len(answer.tokens):
        return True
    after = answer.tokens[span.stop]
    if first.text == "A" and len(span) == 1 and after.gap == " " and after.is_content and not span.start:
        return False
    if after.key in GENERIC or not last.text.isascii():
        return True
    if after.is_joined:
        return False
    if after.gap != " " or after.key in answer.asked or not any(answer.tokens[at].is_name for at in span):
        return True
    is_version = after.amount and after.text.replace(".", "").isdigit() and after.amount.values[0] < 10
    return not (is_version or after.key in _VARIANTS or (after.is_name and not last.amount))
