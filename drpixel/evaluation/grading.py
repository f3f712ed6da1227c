"""Scores an answer to a question, by the rules of the question's benchmark."""

from collections.abc import Callable

from drpixel.agent.tags import says_not_found
from drpixel.evaluation.airqa_checks import passes
from drpixel.evaluation.judge import Case
from drpixel.evaluation.match import includes, matches
from drpixel.evaluation.question import Question

Scorer = Callable[[Case], float | None]
"""A judge's score, or None if it failed."""


def grade(question: Question, answer: str, judge: Scorer | None) -> float | None:
    """Scores from 0 to 1, by the judge or else by normalised match. None if there is no gold or the judge failed."""
    if not question.has_gold:
        return None
    if not answer.strip():
        return float(says_not_found(question.answer))
    if question.check is None:
        case = Case(question.question, question.answer, answer, question.grading)
        return judge(case) if judge else float(matches(question.answer, answer, question.question))
    scores = []

    def ask(part: str, points: list[str], least: int) -> bool:
        if judge is None:
            return sum(includes(point, part) for point in points) >= least
        scores.append(judge(Case(question.question, _reference(points, least), part)))
        return scores[-1] == 1

    passed = passes(question.check, answer, ask)
    return None if None in scores else float(passed)


def cases_for(question: Question, answer: str) -> list[Case]:
    """What a judge will be asked in grading this answer."""
    cases: list[Case] = []
    grade(question, answer, cases.append)
    return cases


def _reference(points: list[str], least: int) -> str:
    if len(points) == 1:
        return points[0]
    share = "all" if least == len(points) else f"at least {least}"
    return f"A correct answer gives {share} of these:\n" + "\n".join(f"- {point}" for point in points)
