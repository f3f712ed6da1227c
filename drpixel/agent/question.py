"""Checks a question before anything is spent on it."""

from drpixel.errors import UsageError
from drpixel.models.chat.messages import valid_unicode

MAX_QUESTION = 20_000  # characters


def checked_question(question: str) -> str:
    if not question.strip():
        raise UsageError("The question is empty.")
    if len(question) > MAX_QUESTION:
        raise UsageError(f"The question has {len(question):,} characters; the limit is {MAX_QUESTION:,}.")
    return valid_unicode(question).strip()
