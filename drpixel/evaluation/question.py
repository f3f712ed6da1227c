"""A question, whichever benchmark it came from."""

from dataclasses import dataclass
from typing import Any, Literal

VISUAL = ("table", "figure", "equation")

Grading = Literal["binary", "halves", "strict"]
"""Right or wrong; or with a verdict "partial" between them, which scores a half or nothing."""


@dataclass(frozen=True)
class Evidence:
    doc: str
    page: int | None = None  # from 1; None where only the document is known
    grade: float = 1

    def covers(self, doc: str, page: int) -> bool:
        return doc == self.doc and self.page in (None, page)


@dataclass(frozen=True)
class Question:
    id: str
    question: str
    answer: str = ""
    evidence: tuple[Evidence, ...] = ()
    modality: str = ""
    image: str = ""  # the path of a picture that the question points at
    instruction: str = ""  # for the agent, such as the form of the answer; no part of a search
    grading: Grading = "binary"
    check: dict[str, Any] | None = None  # an AirQA evaluator, which takes the place of `answer`

    @property
    def docs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item.doc for item in self.evidence))

    @property
    def prompt(self) -> str:
        return f"{self.question}\n\n{self.instruction}".strip()

    @property
    def has_gold(self) -> bool:
        return bool(self.answer or self.check)
