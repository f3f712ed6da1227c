"""Tells from a question's English wording whether one printed fact can answer it, and what kind of fact."""

import re

from drpixel.documents.words import stems

_MOST_WORDS = 30  # a longer question sets conditions that take several lookups
_PARTS = (
    "pages|slides|sections|chapters|figures|tables|charts|graphs|images|pictures|photos|icons|logos|examples|times"
    "|references|citations|words|columns|rows"
)
_NEEDS = {
    "a list or an explanation": r"^(list|name|explain|describe|compare|summari[sz]e|why)\b|\b(enumerate|respectively)\b"
    r"|\b(a|in|the) list\b|\b(what|which|who|where) (are|were) (all|the \w+s|the (two|three|four|five))\b|\ball the\b",
    "arithmetic": r"\b(calculate|compute|round(ed)?|difference|gap|ratio of|sum|combined|collectively|in total)\b"
    r"|\bhow (many|much) (\w+ ){0,2}(more|fewer|less|higher|lower|larger|smaller|longer|shorter)\b|\btotal\b.* and ",
    "counting": rf"\bhow many (\w+ )?({_PARTS})\b|\bhow many\b.*\b(are there|shown|listed|mentioned|appear|plotted)",
    "a judgement": r"^(is|are|was|were|does|do|did|can|has|have)\b|\byes\W+or\W+no\b|\bnot\b",
    "finding a place by its number or looks": r"\b(page|slide) \d|\bcolou?r(ed|s)?\b",
}
_WANTS_NUMBER = re.compile(
    r"\bhow (many|much|long|large|big|tall|high|old|far|heavy)\b"
    r"|\b(what|which) (is the |was the )?(percent\w*|share|proportion|number|amount|year)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d|\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)\b", re.IGNORECASE)
_ASKING = frozenset(
    stems(
        "about according can get had has have kind many much paper report document this percent percentage share value "
        "number amount most least largest smallest highest lowest reach achieve receive give use show during after"
    )
)


def need_beyond_one_fact(question: str) -> str:
    """What the question needs that reading one place cannot give, such as "counting"; empty if nothing."""
    needs = (need for need, pattern in _NEEDS.items() if re.search(pattern, question, re.IGNORECASE))
    return next(needs, "several lookups" if len(question.split()) > _MOST_WORDS else "")


def is_kind_asked_for(question: str, answer: str) -> bool:
    if re.search(r"\bhow many\b", question, re.IGNORECASE) and "%" in answer:
        return False
    return bool(_NUMBER.search(answer) or not _WANTS_NUMBER.search(question))


def may_be_a_count(question: str, answer: str) -> bool:
    """Whether the model may have counted things in the picture, which it cannot do, and not read a number."""
    return bool(re.search(r"\bhow many\b", question, re.IGNORECASE) and re.fullmatch(r"\d", answer))


def subject_words(text: str) -> list[str]:
    """The stems that say what is asked about, without those that any question may use."""
    return [word for word in stems(text) if word not in _ASKING and word != "s"]


def names_and_numbers(question: str) -> set[str]:
    """The stems of the words with a digit, or with a capital that no start of a sentence explains."""
    return set(subject_words(" ".join(re.findall(r"\w*\d\w*|(?<=[^.?!] )[A-Z]\w*|\w+[A-Z]\w*", question))))
