"""A model that votes on whether an answer agrees with the gold one."""

import json
import re
import statistics
from dataclasses import dataclass, field
from importlib.resources import files

from drpixel.config.evaluation import JudgeSettings
from drpixel.evaluation.question import Grading
from drpixel.models.chat import ChatError, ChatModel, Decoding, JsonSchema, Message, Usage

_SCORES: dict[Grading, dict[str, float]] = {
    "binary": {"correct": 1, "incorrect": 0},
    "halves": {"correct": 1, "partial": 0.5, "incorrect": 0},
    "strict": {"correct": 1, "partial": 0, "incorrect": 0},
}
_PLACEHOLDER = re.compile(r"\{(question|reference|answer)\}")
_VERDICT = re.compile(r"""(?:^\W*|verdict\W{1,6})(correct|incorrect|partial)(?:["'*`]|\W*$)""", re.I | re.M)


@dataclass(frozen=True)
class Case:
    question: str
    reference: str
    answer: str
    grading: Grading = "binary"


@dataclass(frozen=True)
class Verdict:
    score: float | None  # None if no vote came back, which is not a wrong answer
    votes: tuple[float, ...] = ()
    usage: Usage = field(default_factory=Usage)
    error: str = ""


def rubric_of(settings: JudgeSettings) -> str:
    return settings.rubric_text or (files(__package__) / "templates/rubric.txt").read_text("utf-8").strip()


def judge_wording(settings: JudgeSettings) -> list[object]:
    """The judge's prompts, schemas and scores. Stored verdicts are keyed by these, so a change voids them."""
    samples = [Case("a", "b", "c", grading) for grading in _SCORES]
    return [_SCORES, *((_messages(rubric_of(settings), case), _schema(case)) for case in samples)]


@dataclass(frozen=True)
class Judge:
    """Grades a case by several votes of a model. It keeps no state, so threads may share one."""

    model: ChatModel
    rubric: str
    votes: int = 3

    def __call__(self, case: Case) -> Verdict:
        """Scores by the lower median of the votes that came back, so "correct" needs a strict majority."""
        if not case.answer.strip():
            return Verdict(0)
        scores = _SCORES[case.grading]
        votes, usage, error = [], Usage(), ""
        for seed in range(self.votes):
            try:
                reply = self.model.reply(_messages(self.rubric, case), Decoding(constraint=_schema(case), seed=seed))
            except ChatError as failure:
                error = str(failure)
                continue
            usage += reply.usage
            if (verdict := _verdict(reply.conclusion)) in _SCORES["strict"]:
                votes.append(scores.get(verdict, 0))
            elif reply.lost_in_thought:
                error = "The judge was still reasoning at its limit; raise judge.max_tokens."
            else:
                error = f"The judge's reply holds no verdict: {reply.conclusion[:80]!r}."
        return Verdict(statistics.median_low(votes), tuple(votes), usage) if votes else Verdict(None, (), usage, error)


def _messages(rubric: str, case: Case) -> list[Message]:
    parts = {"question": case.question, "reference": case.reference, "answer": case.answer}
    verdicts = " or ".join(map(json.dumps, _SCORES[case.grading]))
    form = f'Reply with one JSON object: {{"reason": "one sentence", "verdict": {verdicts}}}.'
    if "partial" in _SCORES[case.grading]:
        form += " An answer is partial if it is right as far as it goes and leaves out part of what was asked."
    if _PLACEHOLDER.search(rubric):
        return [Message("user", (f"{_PLACEHOLDER.sub(lambda name: parts[name[1]], rubric)}\n\n{form}",))]
    return [
        Message("system", (f"{rubric}\n\n{form}",)),
        Message("user", (json.dumps(parts, ensure_ascii=False, indent=1),)),  # an answer cannot pose as the rest
    ]


def _schema(case: Case) -> JsonSchema:
    properties = {"reason": {"type": "string"}, "verdict": {"type": "string", "enum": list(_SCORES[case.grading])}}
    return JsonSchema(
        {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    )


def _verdict(text: str) -> str:
    """Reads the verdict from a reply's JSON object, or from its words where the endpoint ignored the schema."""
    try:
        return str(json.loads(text[text.index("{") : text.rindex("}") + 1])["verdict"]).strip().lower()
    except ValueError, KeyError:
        return "".join(_VERDICT.findall(text)[-1:]).lower()
