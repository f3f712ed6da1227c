"""Finds a gold quantity in an answer."""

from dataclasses import replace

from drpixel.evaluation.match.plain import MONTHS
from drpixel.evaluation.match.quantities import Quantity, is_unit, same_amount
from drpixel.evaluation.match.stance import Answer
from drpixel.evaluation.match.tokens import Token, words

_RISE, _FALL = *words("increase"), *words("decrease")


def is_quantity(gold: list[Token]) -> bool:
    """Whether the gold is a number, with at most a few words for what it counts."""
    return bool(gold[0].amount) and len(gold) < 5 and not any(t.amount or t.key in MONTHS for t in gold[1:])


def places(gold: list[Token], answer: Answer) -> list[int]:
    """Every place where the answer has the gold's amount, and does not count something else with it."""
    wanted = gold[0].amount
    assert wanted
    said, described = {token.key for token in answer.tokens}, {token.key for token in gold[1:]}
    if any(way in described - said and other in said for way, other in ((_RISE, _FALL), (_FALL, _RISE))):
        return []
    found = []
    for at, token in enumerate(answer.tokens):
        if token.amount and any(same_amount(wanted, amount) for amount in _readings(wanted, token.amount, answer, at)):
            unit = token.amount.unit
            is_described = all(word.key in said | answer.asked for word in gold[1:] if word.is_content)
            if (
                is_described
                or not unit
                or (is_unit(wanted.unit) and is_unit(unit))
                or (unit == wanted.unit and (len(gold) == 2 or answer.key(at + 2) == ""))
                or (not is_unit(wanted.unit) and not is_unit(unit) and words(unit) <= answer.asked)
            ):
                found.append(at)
    return found


def _readings(wanted: Quantity, amount: Quantity, answer: Answer, at: int) -> list[Quantity]:
    """The amount, and what its context lets it mean too."""
    readings = [amount]
    if wanted.values[0] < 0 and _FALL in answer.keys(at - 3, at + 2):
        readings.append(replace(amount, values=(-amount.values[0],)))
    if amount.is_year and amount.values[-1] - amount.values[0] == 1:  # a fiscal year
        readings.append(replace(amount, values=amount.values[1:]))
    return [] if amount.sign == "%" and not wanted.sign and answer.asked >= words("how many") else readings
