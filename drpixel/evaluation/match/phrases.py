"""Finds a gold name or phrase in an answer, and what stands beside it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from drpixel.evaluation.match.plain import MONTHS
from drpixel.evaluation.match.quantities import is_unit, same_amount
from drpixel.evaluation.match.stance import HISTORY, NEGATIONS, PLACES, VERBS, Answer, Stance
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
_HEDGES = words("a possibly maybe perhaps probably else even")
_PREAMBLE = PLACES | words("paper report found checked searched looked read compare several various yes sure okay")
_CORRECTIONS = words("actually switched instead ultimately finally eventually final")
_GLOSSES = words("namely specifically called named known")
_LINKS = VERBS | words("use using employs adopts chose by with on in at as from to of for called named")
_MOST_SKIPPED = 2


def spans(gold: list[Token], tokens: list[Token]) -> Iterator[range]:
    """Every place where the gold's tokens stand in their order."""
    is_prose = sum(token.is_content and token.text.islower() for token in gold) > 2
    for start in range(len(tokens)):
        want, at, skipped = 0, start, 0
        while want < len(gold) and at < len(tokens):
            if step := _step(gold[want : want + 6], tokens[at : at + 6]):
                want, at, skipped = want + step[0], at + step[1], 0
            elif want and is_prose and gold[want].key in ("a", "of", "that", "is", "are"):
                want += 1
            elif want and is_prose and skipped < _MOST_SKIPPED and tokens[at].key not in NEGATIONS:
                at, skipped = at + 1, skipped + 1
            else:
                break
        if want == len(gold):
            yield range(start, at)


def _step(gold: list[Token], given: list[Token]) -> tuple[int, int] | None:
    """How many tokens at the start of each side say the same thing."""
    if gold[0].amount and given[0].amount:
        wanted, amount = replace(gold[0].amount, slack=0), given[0].amount
        if wanted.unit != amount.unit and is_unit(wanted.unit) and is_unit(amount.unit):
            return (2, 2) if len(gold) > 1 and len(given) > 1 and same_amount(wanted, amount) else None
        return (1, 1) if same_amount(wanted, amount) else None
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
    if after.gap != " " or after.key in answer.asked or not _is_name(answer, span):
        return True
    is_version = after.amount and after.text.replace(".", "").isdigit() and after.amount.values[0] < 10
    return not (is_version or after.key in _VARIANTS or (after.is_name and not last.amount))


def _is_name(answer: Answer, span: range) -> bool:
    return any(answer.tokens[at].is_name for at in span)


def is_given(answer: Answer, span: range) -> bool:
    """Whether the span is the answer, which it is not if another clause answers first or better."""
    if len(span) > 5 or (answer.bold and answer.bold == set(answer.keys(span.start, span.stop))):
        return True
    own = answer.clause(span.start)
    keys = {answer.key(at) for at in own if at not in span and answer.tokens[at].is_content}
    is_aside = bool(answer.stances[span.start] or keys & HISTORY - answer.asked)
    is_gloss = (
        not keys - GENERIC - _GLOSSES
        and own.start > 0
        and answer.sentences[own.start - 1] == answer.sentences[own.start]
    )
    if is_gloss and re.search("[(:]| - ", answer.tokens[own.start].gap):
        return own.start < 2 or answer.stances[own.start - 1] < Stance.COMPARED
    start = 0
    while start < len(answer.tokens):
        clause = answer.clause(start)
        start = clause.stop
        said = set(answer.keys(clause.start, clause.stop))
        news = [at for at in clause if not answer.stances[at] and at not in span and _is_news(answer, at)]
        has_name = any(_is_proper(answer, at) for at in news)
        repeats_it = clause != own and answer.key(span.start) in said and not is_aside
        if not news or repeats_it:
            continue
        if clause == own:
            is_object = not _LINKS & set(answer.keys(span.start - 4, span.start)) and _is_name(answer, span)
            is_second = any(_is_proper(answer, at) and at < span.start - 1 for at in news)
            if (has_name and answer.stances[span.start]) or (is_second and is_object):
                return False
        elif clause.start < own.start:
            is_lead_in = said & (_PREAMBLE | NEGATIONS) or ":" in answer.tokens[clause.stop].gap or is_gloss
            if has_name or not (is_lead_in or answer.tokens[clause.stop - 1].text.endswith(("ly", "all"))):
                return False
        elif has_name or "but" in said or not _is_name(answer, span):
            fits_better = keys - answer.asked and said & VERBS and _overlap(answer, clause) > _overlap(answer, own) + 1
            if is_aside or said & _CORRECTIONS or fits_better:
                return False
    return True


def _is_news(answer: Answer, at: int) -> bool:
    token = answer.tokens[at]
    return (token.is_content or token.text == "A") and token.key not in answer.asked and token.key not in PLACES


def _is_proper(answer: Answer, at: int) -> bool:
    """Whether the word is a name, and does not merely start a sentence."""
    token, opens = answer.tokens[at], not at or answer.sentences[at - 1] != answer.sentences[at]
    return token.is_name and (token.has_article or not (opens and token.text.istitle()))


def _overlap(answer: Answer, clause: range) -> int:
    return len(answer.asked & {answer.key(at) for at in clause if answer.tokens[at].is_content})


def alternatives(answer: Answer, span: range) -> Iterator[int]:
    """The places of like things that are listed right beside the span."""
    tokens, first = answer.tokens, answer.tokens[span.start]
    unit = bool(first.amount and first.amount.unit and len(span) == 1)
    end = span.stop + (unit or answer.key(span.stop) in GENERIC)
    if answer.key(end) and "(" in tokens[end].gap:
        end = next((at for at in range(end + 1, min(len(tokens), end + 8)) if ")" in tokens[at].gap), end)
    for edge, step in ((end, 1), (span.start - 1, -1)):
        at = edge
        while answer.key(at) in _HEDGES | {"or", "and"} and abs(at - edge) < 3:
            at += step
        if not answer.key(at):
            continue
        low, high = sorted((edge - step, at))
        links = {token.key for token in tokens[low + 1 : high]}
        gaps = "".join(token.gap for token in tokens[low + 1 : high + 1])
        if "or" in links:
            yield at
        elif answer.sentences[low] != answer.sentences[high] or not ("and" in links or "," in gaps or "/" in gaps):
            continue
        elif first.amount and step < 0 and not tokens[at].amount and _is_alike(answer, span, at - 1, step):
            yield at - 1
        elif _is_alike(answer, span, at, step) and (first.amount or links or "/" in gaps or _goes_on(answer, at, step)):
            yield at


def _item_end(answer: Answer, at: int, step: int) -> int:
    """The first place past the item that starts or ends here, looking no further than a few words."""
    end = at + step
    while answer.key(end) not in ("", "and", "or") and answer.clauses[end] == answer.clauses[at] and abs(end - at) < 6:
        end += step
    return end


def _is_alike(answer: Answer, span: range, at: int, step: int) -> bool:
    if at < 0 or (answer.stances[at] >= Stance.COMPARED and not answer.tokens[at].is_joined):
        return False
    first, other = answer.tokens[span.start], answer.tokens[at]
    if first.amount:
        return bool(
            other.amount
            and not answer.stances[at]
            and (other.amount.is_year, other.amount.sign) == (first.amount.is_year, first.amount.sign)
            and (other.amount.unit == first.amount.unit or not (other.amount if step < 0 else first.amount).unit)
            and answer.key(at + 1) not in MONTHS
            and (step < 0 or first.amount.unit or abs(_item_end(answer, at, step) - at) < 3)
        )
    if answer.stances[at] == Stance.BACKGROUND or other.key in PLACES | answer.asked or not other.is_content:
        return False
    is_short = abs(_item_end(answer, at, step) - at) <= len(span) + 1
    if span.start and _is_name(answer, span):
        return other.is_name or bool(other.amount and other.is_joined)
    return is_short and (other.is_name or first.text[1:].islower()) and (other.is_joined or not other.amount)


def _goes_on(answer: Answer, at: int, step: int) -> bool:
    """Whether a comma before this item makes a list, which it does not in "Little Rock, Arkansas"."""
    end = _item_end(answer, at, step)
    if answer.key(end) in ("and", "or") or (answer.tokens[at].is_name and not answer.tokens[at].text.istitle()):
        return True
    if step < 0:
        return answer.tokens[at].is_name and not answer.tokens[at].text.lower().endswith(("ly", "all", "ever", "yes"))
    return bool(answer.key(end)) and "," in answer.tokens[end].gap and abs(_item_end(answer, end, 1) - end) < 3
