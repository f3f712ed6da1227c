"""Decides whether an answer commits to the gold answer when it holds other candidates too.

The answer is cut into statements. The gold must fill the slot of its own statement, and that statement must have a
better claim to be the answer than each one that offers a rival. Doubt counts against the gold.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise

from drpixel.evaluation.match.phrases import GENERIC
from drpixel.evaluation.match.quantities import same_amount
from drpixel.evaluation.match.stance import NEGATIONS, PLACES, VERBS, Answer, Stance
from drpixel.evaluation.match.tokens import Token, words

_COPULAS = VERBS | words("be been use using employs adopts chose means indicates called named namely specifically")
_COPULAS |= words("ist sind est sont es 是 为 は")
_PREPOSITIONS = words("by with on in at as from to of for under via between")
_PARTICIPLE = re.compile(r"\w+(?:ed|wn|en)|made|built|held|runs?|set|done|kept|found|sold|paid|led|out")
_HEDGES = words("a possibly maybe perhaps probably else even or and")
_CONTRASTS = words("but however yet while whereas although though")
_CONJUNCTIONS = _CONTRASTS | words("and before after when where having")
_CORRECTIONS = words("actually wait correction switched instead ultimately finally eventually now")
_CONCLUSIONS = words("so therefore thus hence giving totaling totalling difference")
_ASIDES = words("baseline previous previously prior initially originally tried considered planned expected")
_ASIDES |= words("also too second runner earlier old former other mentioned cited")
_SUPERLATIVE = re.compile(
    r"(?!test|rest|interest|forest|\w*west(?<!lowest)(?<!fewest))\w+est|most|least|leads|top|main"
)
_EXTREMES = words("best worst highest lowest most least fewest largest smallest fastest slowest longest shortest")
_WINS = words("outperforms beats surpasses ahead better wins won")
_YEAR = re.compile(r"(?:19|20)\d\d")
_SOURCES = PLACES | words(
    "paper report text chart graph authors says states shows shown lists given see found find checked searched "
    "looked read specified mentioned compares yes sure okay believe think only number"
)
_SILENCE = words("say state given report find found specified mention listed shown provided disclosed identify clear")


@dataclass(frozen=True)
class Statement:
    """A part of a clause, as seen from one candidate in it."""

    places: range
    echoes: set[str]  # the question's words that it repeats
    news: int  # how many words it has that neither the question nor the candidate explains
    stands_out: bool  # the candidate is bold, a conclusion, or all of the opening phrase
    is_asserted: bool  # it follows a copula


def commits(answer: Answer, span: range, gold: list[Token]) -> bool:
    """Whether the gold, which stands at this span, is what the answer gives."""
    parts = _parts(answer, span)
    own = _statement(answer, next(part for part in parts if span.start in part), span)
    if _is_of_another_year(answer, own.places) or not (own.stands_out or _fills_slot(answer, own.places, span, gold)):
        return False
    if any(_answers_better(answer, at, span, own) for at in range(len(answer.tokens)) if at not in span):
        return False
    for part in parts:
        is_silent = any(answer.stances[at] == Stance.DENIED and answer.key(at) in _SILENCE for at in part)
        if is_silent and own.news and not own.stands_out:
            return False
        offers = [] if part == own.places or _is_subject_of(answer, part, own.places) else _offers(answer, part, span)
        rivals = [at for at in offers if _is_alike(answer, span, at, gold)]
        if rivals or (offers and not gold[0].amount and not _is_lead_in(answer, part, own.places)):
            other = _statement(answer, part, _candidate(answer, (rivals or offers)[0]))
            if not _prevails(answer, span, own, other, is_rival=bool(rivals)):
                return False
    return True


def _answers_better(answer: Answer, at: int, span: range, own: Statement) -> bool:
    """Whether this word has the noun or the superlative that was asked for, and the gold has another one."""
    mine = answer.tokens[span.start].amount
    if mine and at in own.places and _counts_asked(answer, at) and answer.asked >= words("many"):
        return bool(mine.unit) and not _counts_asked(answer, span.start) and answer.stances[at] == Stance.CLAIMED
    if at in own.places or answer.key(at) not in _EXTREMES & answer.asked:
        return False
    said = _EXTREMES & {answer.key(near) for near in range(span.start - 5, span.stop + 5) if near in own.places}
    return bool(said) and not said & answer.asked


def _prevails(answer: Answer, span: range, own: Statement, other: Statement, *, is_rival: bool) -> bool:
    """Whether the gold's statement has the better claim. The other offers a rival, or only words of another kind."""
    said = set(answer.keys(other.places.start, other.places.stop)) - answer.asked
    is_later, lead = other.places.start > own.places.start, len(own.echoes) - len(other.echoes)
    if is_later and is_rival and said & _CORRECTIONS:
        return False
    if (is_rival and other.stands_out != own.stands_out) or (own.stands_out and is_later):
        return own.stands_out
    is_aside = any(answer.key(at) in _ASIDES - answer.asked for at in own.places)
    if (answer.stances[span.start] and (is_rival or own.news)) or (is_aside and (is_rival or said & _CONTRASTS)):
        return False
    if not is_later:
        return lead > 0 and (own.news <= other.news or not is_rival)
    if is_rival and other.echoes - own.echoes and other.news < own.news + (lead <= 0):
        return False
    opening = answer.tokens[other.places.start]
    is_apposed = is_rival and "," in opening.gap and not other.news and answer.key(other.places.start - 1) in own.echoes
    if own.news and (is_apposed or (opening.key == "but" and answer.key(other.places.start + 1) in VERBS)):
        return False  # "X acts for the landlord, Y", and "it quotes X but was written by Y"
    if not is_rival:
        return lead > 0 or not own.news or (lead > -2 and not (said & _CONTRASTS and other.echoes))
    is_conjoined = opening.key in ("and", "before") and other.places.start == own.places.stop
    if said & _CONTRASTS or ((is_conjoined or ";" in opening.gap or other.is_asserted) and not said & _ASIDES):
        return lead > max(0, own.news - other.news) or bool(own.echoes and not own.news and lead >= 0)
    return lead >= 0


def _fills_slot(answer: Answer, part: range, span: range, gold: list[Token]) -> bool:
    """Whether the gold is the subject or the complement of its statement, or has no rival there."""
    start = span.start if gold[0].amount else max(part.start, _candidate(answer, span.start).start)
    is_name = _is_name(answer, span, gold)
    is_subject = all(
        answer.key(at) in _CONTRASTS or not answer.tokens[at].is_content for at in range(part.start, start)
    )
    offers = _offers(answer, part, span, is_compared=is_subject and is_name)
    rivals = [at for at in offers if not start <= at < span.stop and _is_alike(answer, span, at, gold)]
    before, after = [at for at in rivals if at < start], [at for at in rivals if at > start]
    if is_name and answer.key(start - 1) == "of" and start > 1 and _is_news(answer, start - 2):
        return False  # "a subsidiary of Cisco" is not Cisco
    if not rivals or sum(token.is_content for token in gold) > 2 + is_name:
        return True
    if answer.stances[span.start] or any(answer.key(at) in answer.bold for at in rivals):
        return False
    if gold[0].amount:
        label = range(max(before[-1] + 2, start - 3), min(part.stop, span.stop + 3)) if before else span
        later = (at for at in after if answer.key(at - 1) != "from" and not _counts_another(answer, span.start, at))
        is_first = answer.key(span.stop) == "of" or _counts_asked(answer, span.start) or not any(later)
        return is_first and (not before or bool(_echoes(answer, label) & answer.asked))
    if after and "to" in answer.keys(span.stop, after[0] if is_subject or is_name else min(after[0], span.stop + 2)):
        return False
    if not is_subject:
        return not before or _is_complement(answer, part, range(start, span.stop), len(before) + is_name)
    for at in range(span.stop, part.stop):  # the predicate must start by repeating the question
        is_attached = answer.key(at) in _PREPOSITIONS and at < span.stop + 2 - is_name
        is_attached = is_attached or (answer.key(start - 1) == "a" and answer.tokens[span.stop].text.endswith("ed"))
        if is_attached or answer.key(at) in _WINS or _echoes(answer, range(at, at + 1)):
            return True
        if _is_news(answer, at) and (is_name or at > span.stop):
            return False
    return True


def _is_complement(answer: Answer, part: range, span: range, doubts: int) -> bool:
    """Whether a copula or the main verb's preposition leads to the gold. With one doubt, any verb will do."""
    is_name = answer.tokens[span.start].is_name
    for at in reversed(range(max(part.start, span.start - 4), span.start)):
        token, head = answer.tokens[at], answer.tokens[max(0, at - 1)]
        if token.key in _COPULAS | _SOURCES | {"that"}:
            return True
        if token.key in _PREPOSITIONS:
            is_passive = _PARTICIPLE.fullmatch(head.text) and _COPULAS.intersection(answer.keys(at - 4, at))
            is_active = at < part.start + 4 and not head.is_name and _COPULAS.isdisjoint(answer.keys(part.start, at))
            is_in_subject = len(_echoes(answer, range(span.stop, part.stop))) > 1
            return bool(is_passive or is_active or not _is_news(answer, at - 1)) and not is_in_subject
        if is_name and token.text.islower() and token.key not in GENERIC | {"a"}:
            break
    return doubts < 2 or (answer.key(part.start) in words("it they you we") and not is_name)


def listed_beside(answer: Answer, span: range) -> Iterator[int]:
    """The places of like things that are listed right beside the span."""
    tokens, first = answer.tokens, answer.tokens[span.start]
    end = span.stop + bool((first.amount and first.amount.unit and len(span) == 1) or answer.key(span.stop) in GENERIC)
    for edge, step in ((end, 1), (span.start - 1, -1)):
        at = next((at for at in range(edge, edge + 3 * step, step) if answer.key(at) not in _HEDGES), edge)
        if not answer.key(at):
            continue
        low, high = sorted((edge - step, at))
        links = "".join(token.gap + f" {token.key} " * (token.key in _HEDGES) for token in tokens[low + 1 : high + 1])
        if " or " in links:
            yield at
        elif answer.sentences[low] == answer.sentences[high] and re.search(" and |[,/]", links):
            item = _candidate(answer, at)
            rest = answer.keys(item.stop, min(answer.clause(at).stop, item.stop + 3))
            goes_on = answer.key(item.stop) and "," in tokens[item.stop].gap and len(answer.clause(item.stop)) < 4
            is_address = (
                links.split() in ([","], [",", "a"]) and tokens[at].text.istitle() and not (goes_on or "and" in rest)
            )
            is_item = step < 0 or len(rest) < 2 or rest[0] in _HEDGES | _COPULAS
            if is_item and not is_address and _is_alike(answer, span, at, tokens[span.start : span.stop]):
                yield from _offers(answer, range(at, at + 1), span)


def _candidate(answer: Answer, at: int) -> range:
    """The whole name that this word is part of, or else the word."""

    def continues(place: int) -> bool:
        if not 0 < place < len(answer.tokens) or abs(place - at) > 5:
            return False
        left, right = answer.tokens[place - 1 : place + 1]
        return right.is_joined or (right.gap == " " and left.is_name and right.is_name and not right.has_article)

    start = next(place for place in count(at, -1) if not continues(place))
    return range(start, next(place for place in count(at + 1) if not continues(place)))


def _parts(answer: Answer, span: range) -> list[range]:
    """The answer's clauses, cut again at each conjunction outside the span."""
    cuts = [
        at
        for at in range(1, len(answer.tokens))
        if not span.start < at < span.stop
        and (answer.clauses[at] != answer.clauses[at - 1] or (answer.key(at) in _CONJUNCTIONS and at not in span))
        and answer.key(at - 1) not in _CONTRASTS
    ]
    return [range(start, stop) for start, stop in pairwise([0, *cuts, len(answer.tokens)])]


def _statement(answer: Answer, part: range, span: range) -> Statement:
    first = answer.tokens[span.start]
    rest = [at for at in _with_opener(answer, part) if at not in span]
    news = sum(_is_news(answer, at) and not answer.tokens[at].amount for at in rest)
    is_bare = all(not answer.tokens[at].is_content or answer.key(at) in GENERIC for at in part if at not in span)
    is_bare = is_bare or (len(part) == 2 and bool(first.amount and first.amount.unit))
    lead = answer.keys(span.start - 5, span.start)
    is_concluded = bool(first.amount and span.start > 2) and (
        ("=" in first.gap and (lead[-1] in answer.asked or any(key[:1].isdigit() for key in lead[-2:])))
        or "total" in (*lead[-2:], *answer.keys(span.stop, span.stop + 2))
        or not _CONCLUSIONS.isdisjoint(lead)
    )
    stands_out = first.key in answer.bold or is_concluded or (is_bare and not part.start)
    return Statement(
        part, _echoes(answer, _with_opener(answer, part)), news, stands_out, not VERBS.isdisjoint(lead[-3:])
    )


def _with_opener(answer: Answer, part: range) -> range:
    """The part, with a phrase such as "In 2020," that opens its sentence."""
    last = part.start - 1
    if last >= 0 and answer.sentences[last] == answer.sentences[part.start]:
        clause = answer.clause(last)
        if answer.stances[clause.start] == Stance.BACKGROUND and "(" not in answer.tokens[clause.start].gap:
            return range(max(clause.start, last - 12), part.stop)
    return part


def _echoes(answer: Answer, places: range) -> set[str]:
    """The question's words that stand here. Any superlative counts as one of them."""
    tokens = [token for token in answer.tokens[places.start : places.stop] if token.is_content]
    ranks = any(_SUPERLATIVE.fullmatch(token.text) for token in tokens)
    return {token.key for token in tokens if answer.is_asked(token.key)} | ({"most"} if ranks else set())


def _is_news(answer: Answer, at: int) -> bool:
    token = answer.tokens[at]
    is_plain = token.key in _SOURCES | _COPULAS | _CONJUNCTIONS | _PREPOSITIONS | GENERIC
    is_letter = token.text == "A" and answer.key(at - 1) not in PLACES and (at or answer.tokens[:2][-1].gap != " ")
    return bool(token.is_content or is_letter) and not is_plain and not answer.is_asked(token.key)


def _counts_asked(answer: Answer, at: int) -> bool:
    amount = answer.tokens[at].amount
    return bool(amount and amount.unit) and answer.is_asked(answer.key(at + 1))


def _counts_another(answer: Answer, mine: int, at: int) -> bool:
    """Whether the number counts something that neither the gold nor the question does."""
    units = [amount.unit for place in (mine, at) if (amount := answer.tokens[place].amount)]
    return units[-1] not in ("", units[0]) and not _counts_asked(answer, at)


def _offers(answer: Answer, part: range, span: range, *, is_compared: bool = False) -> list[int]:
    """The places of the words that are new, and claimed as firmly as the gold or else set against it."""
    is_compared = is_compared or answer.key(part.start) in _CONTRASTS
    offers = []
    for at in part:
        stance, name = answer.stances[at], _candidate(answer, at)
        is_firm = stance <= max(answer.stances[span.start], _counts_asked(answer, at))
        is_gold = at in span or set(answer.keys(name.start, name.stop)) <= set(answer.keys(span.start, span.stop))
        if (is_firm or (is_compared and stance == Stance.COMPARED)) and not is_gold and _is_news(answer, at):
            offers.append(at)
    return offers


def _is_name(answer: Answer, span: range, gold: list[Token]) -> bool:
    return any(answer.tokens[at].is_name for at in span) and any(token.is_name for token in gold)


def _is_alike(answer: Answer, span: range, at: int, gold: list[Token]) -> bool:
    """Whether the word is of the gold's kind: a name, a plain word, or a number that could measure the same thing."""
    wanted, mine, token = gold[0].amount, answer.tokens[span.start].amount, answer.tokens[at]
    if not (wanted and mine):
        if _is_name(answer, span, gold):
            is_label = not at and token.text.istitle() and re.search(":| - ", answer.tokens[1].gap)
            return (token.is_name or (token.text == "A" and len(gold[0].text) == 1)) and not is_label
        return token.is_name or bool(token.amount) == any(word.amount for word in gold)
    other = token.amount
    if not other or other.is_year != mine.is_year or same_amount(mine, other):
        return False
    if len(other.values) > len(mine.values) and answer.stances[at] and at > span.start:  # "2.3 (from 27.1 to 29.4)"
        return False
    is_labelled = (mine.unit and wanted.unit) or _counts_asked(answer, span.start)
    if is_labelled and _counts_another(answer, span.start, at):
        return False
    is_same_form = other.form == mine.form or (other.unit, other.form[1:]) == (mine.unit, mine.form[1:])
    return is_same_form or (at < span.start and not (wanted.sign or is_labelled))


def _is_subject_of(answer: Answer, part: range, own: range) -> bool:
    """Whether the part comes before a verb that commas cut off, as in "The author, Ann Lee, is at MIT"."""
    is_cut_off = answer.key(own.start) in VERBS and "," in answer.tokens[own.start].gap
    return is_cut_off and part.start < own.start and answer.sentences[part.start] == answer.sentences[own.start]


def _is_lead_in(answer: Answer, part: range, own: range) -> bool:
    """Whether the part only says where the answer comes from, denies something, or announces it."""
    if part.start > own.start:
        return False
    is_announced = answer.key(own.start) in _COPULAS or re.search("[(:]| - ", answer.tokens[part.stop].gap)
    is_adverb = answer.tokens[part.stop - 1].text.endswith(("ly", "all"))
    return bool(is_announced or is_adverb or (_SOURCES | NEGATIONS).intersection(answer.keys(part.start, part.stop)))


def _is_of_another_year(answer: Answer, part: range) -> bool:
    """Whether the question names a year, and the statement is only about a different one."""
    places = (at for at in _with_opener(answer, part) if answer.key(at - 1) not in words("since from than over"))
    years = {answer.key(at) for at in places if _YEAR.fullmatch(answer.key(at))}
    asked = set(filter(_YEAR.fullmatch, answer.asked))
    return bool(asked and years and not years & asked and not answer.asked & words("when year"))
