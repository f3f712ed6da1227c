"""Decides whether what a small model has read is good enough evidence to answer with.

The model answers whatever it is shown, so its word alone is never enough. In a passage, a second model must find the
same answer in the text. That model can seldom read a table, and never a chart. There the first may stand alone, if it
is sure, its answer is printed in the region, and the page has what the question asks about.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from rapidfuzz import fuzz

from drpixel.agent.policies.guided.question_kinds import (
    is_kind_asked_for,
    may_be_a_count,
    names_and_numbers,
    subject_words,
)
from drpixel.agent.trajectory import Reading
from drpixel.documents.words import stems
from drpixel.models.span_reader import Span

LIKELY = 0.1  # the least probability of each of two readings that agree
_SURE = 0.65  # of a reading that stands alone
_MISSPELT = 75  # of 100: how alike a misread word is to the printed one
_WORDS_FOUND = 0.8  # the share of the question's subject words, on the page of a reading that stands alone


@dataclass(frozen=True)
class Printed:
    """The text in and around the place that was read."""

    region: str
    page: str
    title: str = ""


def agreed_answer(question: str, reading: Reading, span: Span, printed: Printed) -> str:
    """The answer on which the image and the text agree; empty if they do not."""
    read, found = (_new_words(text, question) for text in (reading.text, span.text))
    if not (
        read
        and found
        and reading.confidence >= LIKELY
        and _numbers(reading.text) - _numbers(question) == _numbers(span.text) - _numbers(question)
        and is_kind_asked_for(question, reading.text)
        and names_and_numbers(question) <= set(stems(f"{printed.title} {printed.page}"))
    ):
        return ""
    if (read <= found or found <= read) and _is_printed(reading.text, question, printed.page):
        return reading.text
    misspelt = len(read) == len(found) == 1 and fuzz.ratio(*read, *found) >= _MISSPELT
    return span.text if misspelt else ""


def is_about_the_question(question: str, span: Span, passage: str) -> bool:
    """Whether a sentence with that answer has a word for what is asked, beyond the names in the question.

    Asked for the capital of Australia, both models take any Australian city that a passage names.
    """
    asked = set(subject_words(question)) - names_and_numbers(question)
    sentences = re.split(r"(?<=[a-z]{2}[.!?]) (?=[A-Z])", " ".join(passage.split()))
    return not asked or any(asked & set(stems(sentence)) for sentence in sentences if span.text in sentence)


def sure_answer(question: str, reading: Reading, printed: Printed, ocr: Callable[[], str]) -> str:
    """The reading of a table or a figure, if it can stand alone. `ocr` gives the words in the picture."""
    answer = reading.text
    if not (
        reading.confidence >= _SURE
        and _new_words(answer, question)
        and is_kind_asked_for(question, answer)
        and not may_be_a_count(question, answer)
    ):
        return ""
    region = f"{printed.region} {ocr()}"
    subject, around = set(subject_words(question)), set(stems(f"{printed.title} {printed.page} {region}"))
    supported = (
        _is_printed(answer, question, region)
        and names_and_numbers(question) <= around
        and len(subject & around) >= _WORDS_FOUND * len(subject)
    )
    return answer if supported else ""


def _new_words(answer: str, question: str) -> set[str]:
    """The answer's stems that do not just repeat the question. One that offers choices is answered by repeating."""
    return set(stems(answer)) - (set() if " or " in question else set(stems(question)))


def _numbers(text: str) -> set[str]:
    """The numbers in a text, without the margins of error that follow them."""
    return {number.replace(",", "") for number in re.findall(r"(\d+(?:[.,]\d+)*)(?:%? ?± ?[\d.]+)?", text)}


def _is_printed(answer: str, question: str, text: str) -> bool:
    words = {word for word in _new_words(answer, question) if word.isalpha()}
    return _numbers(answer) <= _numbers(text) and words <= set(stems(text))
