"""Tells what an answer claims from what it denies, compares with or only refers to."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

from drpixel.evaluation.match.plain import MONTHS
from drpixel.evaluation.match.tokens import Token, tokenize, words


class Stance(IntEnum):
    CLAIMED = 0
    BACKGROUND = 1  # counts only where nothing else is claimed
    COMPARED = 2  # counts only as an item of a list
    DENIED = 3


PLACES = words(
    "table tab figure fig page p pp section sec appendix equation eq slide chapter line row column footnote step "
    "algorithm theorem ref reference document doc source tabelle tableau tabla seite abbildung pagina 表 图 第"
)
NEGATIONS = words("not never neither nor no none without kein keine")
_LACKS = words("without avoids bypasses lacks omits")
_DENIALS = NEGATIONS - _LACKS | words("instead rather unlike except excluding whether unclear unable")
_COMPARISONS = words(
    "than compared versus vs against whereas while although though outperforms beats surpasses ahead behind "
    "followed opposed replaces despite succeeded surpassed overtook supersedes above below"
)
_OPENERS = words("with on in of out among across using for at after under when given based according from as per")
_OPENERS |= words("looking reading following because if")
_TURNS = words("but however yet sondern mais sino because since so")
VERBS = words("is are was were")
_DISMISSALS = words("not never rejected replaced abandoned discarded outperformed worse wrong incorrect tried")
_CI = words("ci confidence")
_LABELS = PLACES | words("option model")
_COUNTERS = words("top all only just total exactly use using have")
_FINAL = re.compile(
    r"(?i)(?:^|[\n.,!] ?|\b(?:so|thus|therefore) )[\W_]{0,4}(?:the )?(?:(?:final|correct|short) )?"
    r"answer(?: is\b:?|:)|(?=\\boxed)"
)


@dataclass(frozen=True)
class Answer:
    tokens: list[Token]
    stances: list[Stance]
    clauses: list[int]
    sentences: list[int]
    asked: frozenset[str]  # the keys of the question's tokens
    bold: frozenset[str]

    def key(self, at: int) -> str:
        return self.tokens[at].key if 0 <= at < len(self.tokens) else ""

    def keys(self, start: int, stop: int) -> list[str]:
        return [self.key(at) for at in range(start, stop)]

    def clause(self, at: int) -> range:
        return range(bisect_left(self.clauses, self.clauses[at]), bisect_right(self.clauses, self.clauses[at]))

    def is_asked(self, key: str) -> bool:
        """Whether the question has this word, or one of its family, as "evaluation" is of "evaluated"."""
        return key in self.asked or (
            len(key) > 3 and key.isalpha() and any(key + end in self.asked for end in ("ion", "er", "ment", "al"))
        )

    def is_dismissed(self, end: int) -> bool:
        """Whether what ends here is taken back by the next words, as in "Adam was not used"."""
        following = self.keys(end, min(end + 3, self.clause(end - 1).stop))
        return any(
            verb in VERBS and word in _DISMISSALS - self.asked and not (word in NEGATIONS and self.asked & NEGATIONS)
            for verb, word in pairwise(following)
        )


def conclusion(text: str) -> str:
    """What follows the last "Answer:", or all of the text."""
    ends = [found.end() for found in _FINAL.finditer(text)]
    return text[ends[-1] :].lstrip("*: \n") or text if ends else text


def read(text: str, asked: frozenset[str] = frozenset(), bold: frozenset[str] = frozenset()) -> Answer:
    """Marks each token of plain text with its stance. A denial or a comparison lasts to the end of its clause."""
    answer = Answer(tokenize(text), [], [], [], asked, bold)
    clause = sentence = depth = 0
    stance, until = Stance.CLAIMED, 0
    for at, token in enumerate(answer.tokens):
        is_initial = at and re.fullmatch("[A-Z]", answer.tokens[at - 1].text) and token.is_name
        stops = bool(re.search(r"[;!?\n]|\.\W* ", token.gap)) and not (is_initial and token.key not in _LABELS)
        depth = 0 if stops else max(0, depth + token.gap.count("(") - token.gap.count(")"))
        opens = not at or stops
        if opens or token.key in _TURNS or re.search(r"[,:()]| - ", token.gap):
            clause, sentence = clause + 1, sentence + bool(at and stops)
            stance, until = Stance.CLAIMED, 0
            if opens and token.key in _OPENERS and _reaches_comma(answer.tokens[at + 1 : at + 12]):
                stance = Stance.BACKGROUND
        elif until and (at >= until or token.key in VERBS):
            stance, until = Stance.CLAIMED, 0
        answer.stances.append(max(stance, Stance.BACKGROUND if depth else stance, _role(answer, at)))
        answer.clauses.append(clause)
        answer.sentences.append(sentence)
        is_idiom = any(word.gap == "-" for word in answer.tokens[at + 1 : at + 2])  # "no-code", "instead they use"
        is_idiom = is_idiom or (token.key == "instead" and answer.key(at + 1) != "of")
        if token.key in _DENIALS | (_LACKS - asked) and not is_idiom:
            is_relative = {answer.key(at - 2), answer.key(at - 1)} & {"that", "which", "who", "with"}
            stance, until = Stance.DENIED, at + 4 if is_relative or token.key in _LACKS | {"no"} else 0
        elif token.key in _COMPARISONS - asked and (answer.key(at + 1) != "by" or token.text == "followed"):
            stance = max(stance, Stance.COMPARED)
    return answer


def _reaches_comma(tokens: list[Token]) -> bool:
    """Whether a comma comes before any verb or full stop."""
    return next(("," in token.gap for token in tokens if token.key in VERBS or re.search("[,;.]", token.gap)), False)


def _role(answer: Answer, at: int) -> Stance:
    """How a number is used, whatever its clause says."""
    token, before, after = answer.tokens[at], answer.key(at - 1), answer.tokens[at + 1 : at + 2]
    if not token.amount:
        return Stance.CLAIMED
    is_next = token.gap.strip(" (") == ""
    if before in PLACES and is_next and token.text[0].isdigit() and not token.amount.sign:
        is_asked_for = before in answer.asked and not words("many") <= answer.asked
        return Stance.BACKGROUND if is_asked_for or len(answer.tokens) == 2 else Stance.DENIED
    if at and token.is_joined and answer.tokens[at - 1].text.isascii() and before not in ("v", "top", "+", "<", ">"):
        return Stance.BACKGROUND if token.amount.scale > 1 else Stance.DENIED
    if before == "±" or answer.keys(at - 2, at) == ["out", "of"] or ("(" in token.gap and answer.key(at + 1) in _CI):
        return Stance.COMPARED
    is_version = at and answer.tokens[at - 1].is_name and is_next and before not in _COUNTERS
    is_version = is_version and not token.amount.sign and not token.amount.is_year and token.amount.values[0] < 10
    is_modifier = token.text.endswith(("st", "nd", "rd", "th")) or any(
        word.gap == "-" and not word.amount for word in after
    )
    is_operand = "+" in (before, answer.key(at + 1)) or any(re.search(r"[=×*/÷]", word.gap) for word in after)
    is_start = before == "from" and "to" in (answer.key(at + 1), answer.key(at + 2))
    is_context = is_start or token.key in answer.asked or answer.key(at + 1) in MONTHS
    return Stance.BACKGROUND if is_version or is_modifier or is_operand or is_context else Stance.CLAIMED
