"""Finds a gold quantity in an answer, and decides whether it is the number that the answer gives."""

from dataclasses import replace

from drpixel.evaluation.match.plain import MONTHS
from drpixel.evaluation.match.quantities import Quantity, is_unit, same_amount
from drpixel.evaluation.match.stance import Answer, Stance
from drpixel.evaluation.match.tokens import Token, tokenize, words

_RISE, _FALL = *words("increase"), *words("decrease")
_SCALES = words("thousand million billion")
_BREAKS = words("with for on in at")
_CONCLUSIONS = words("so therefore thus hence giving totaling totalling difference")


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
                or (not is_unit(wanted.unit) and not is_unit(unit) and _key(unit) in answer.asked)
            ):
                found.append(at)
    return found


def _readings(wanted: Quantity, amount: Quantity, answer: Answer, at: int) -> list[Quantity]:
    """The amount, and what its context lets it mean too."""
    readings = [amount]
    is_price = amount.form[2] and wanted.scale == 1 and len(f"{wanted.values[0]:g}") > 2
    if 1 in (wanted.scale, amount.scale) and (answer.asked & _SCALES or is_price):  # a table "in millions"
        readings.append(replace(amount, scale=wanted.scale))
    if wanted.values[0] < 0 and _FALL in answer.keys(at - 3, at + 2):
        readings.append(replace(amount, values=(-amount.values[0],)))
    if amount.is_year and amount.values[-1] - amount.values[0] == 1:  # a fiscal year
        readings.append(replace(amount, values=amount.values[1:]))
    return [] if amount.sign == "%" and not wanted.sign and answer.asked >= words("how many") else readings


def is_given(gold: list[Token], answer: Answer, at: int) -> bool:
    """Whether no other number has a better claim to be the answer. The first one has, unless another stands out."""
    token, wanted = answer.tokens[at], gold[0].amount
    assert token.amount and wanted
    rivals = [
        (place, other.amount)
        for place, other in enumerate(answer.tokens)
        if other.amount
        and other.amount.is_year == token.amount.is_year
        and answer.stances[place] <= answer.stances[at]
        and not same_amount(token.amount, other.amount)
    ]
    if answer.stances[at] and any(not answer.stances[place] for place, _ in rivals):
        return False
    mine = _prominence(answer, at)
    for place, amount in rivals:
        theirs, is_alike = _prominence(answer, place), amount.form == token.amount.form
        counts_else = bool(amount.unit) and amount.unit != token.amount.unit and _key(amount.unit) not in answer.asked
        is_labelled = bool(wanted.unit and token.amount.unit) or bool(_subject(answer, at) & answer.asked)
        if is_alike and theirs >= mine and not (answer.asked or wanted.unit) and _is_parallel(answer, at, place):
            return False  # nothing tells which of "12 layers and 16 heads" was asked for
        if counts_else and (is_labelled or not is_alike):
            continue
        if is_alike and theirs > mine:
            return False
        if place < at and theirs >= mine and (is_alike or not (wanted.sign or is_labelled)):
            return False
    return not (_counts_something_else(answer, at) or _is_about_something_else(answer, at))


def _is_parallel(answer: Answer, at: int, other: int) -> bool:
    """Whether a later number is said on a par with this one."""
    between = range(at + 1, other + 1) if other - at < 14 else range(0)
    return (
        len(answer.clause(at)) > 1
        and "with" not in answer.keys(at, other if between else at)
        and any(answer.key(place) in ("and", "but") or ";" in answer.tokens[place].gap for place in between)
    )


def _prominence(answer: Answer, at: int) -> int:
    token = answer.tokens[at]
    before = answer.keys(at - 5, at)
    is_result = "=" in token.gap and any(other.amount for other in answer.tokens[max(0, at - 2) : at])
    is_total = "total" in (*before[-2:], answer.key(at + 1), answer.key(at + 2))
    if token.key in answer.bold or ("=" in token.gap and before[-1] in answer.asked):
        return 2
    return int(is_result or (is_total and at > 2) or bool(_CONCLUSIONS.intersection(before)))


def _subject(answer: Answer, at: int) -> set[str]:
    """The words that say what a number is of."""
    keys = set()
    for step, reach in ((-1, 6), (1, 6)):
        for place in range(at + step, at + step * reach, step):
            if (
                answer.key(place) in ("", "and")
                or (step > 0 and answer.key(place) in _BREAKS)
                or answer.clauses[place] != answer.clauses[at]
            ):
                break
            if answer.tokens[place].is_content and not answer.tokens[place].amount:
                keys.add(answer.key(place))
    return keys


def _counts_something_else(answer: Answer, at: int) -> bool:
    """Whether another number counts what the question names, and this one does not."""
    mine = answer.tokens[at].amount
    assert mine
    return bool(mine.unit and not _subject(answer, at) & answer.asked) and any(
        other.amount
        and other.amount.form == mine.form
        and other.key not in answer.asked
        and stance < Stance.COMPARED
        and _key(other.amount.unit) in answer.asked
        for other, stance in zip(answer.tokens, answer.stances, strict=True)
    )


def _is_about_something_else(answer: Answer, at: int) -> bool:
    """Whether a later number is said of what the question asks about, and this one of another thing."""
    token, subject = answer.tokens[at], _subject(answer, at)
    assert token.amount
    return bool(subject - answer.asked) and any(
        other.amount
        and other.amount.form == token.amount.form
        and other.amount.is_year == token.amount.is_year
        and other.amount.values != token.amount.values
        and answer.stances[place] < Stance.DENIED
        and other.key not in answer.asked
        and _subject(answer, place) & answer.asked > subject & answer.asked
        and _key(token.amount.unit) not in answer.asked
        for place, other in enumerate(answer.tokens[at + 1 : at + 20], at + 1)
    )


def _key(unit: str) -> str:
    return next((token.key for token in tokenize(unit)), "")
