"""Which questions are trained on, which of their rollouts are kept, and the example that each becomes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from drpixel.agent import Trajectory
from drpixel.agent.policies.tools import in_tags
from drpixel.agent.tools import page_tools
from drpixel.config.agent import AgentSettings
from drpixel.corpus.snapshot import Snapshot
from drpixel.errors import UsageError
from drpixel.evaluation.gold_documents import find_gold, paper_names
from drpixel.evaluation.question import VISUAL, Question
from drpixel.training.example import Example, from_trajectory
from drpixel.training.rollouts.teacher import Rollout


def of_modality(questions: Sequence[Question], wanted: Collection[str]) -> list[Question]:
    names = {name for given in wanted for name in (VISUAL if given.lower() == "visual" else [given.lower()])}
    if not (chosen := [question for question in questions if not names or question.modality in names]):
        present = ", ".join(sorted({question.modality or "none" for question in questions}))
        raise UsageError(f"No question has the modality {' or '.join(wanted)}; they have {present}.")
    return chosen


def admit(
    questions: Sequence[Question], held_out: Sequence[Question], snapshot: Snapshot | None
) -> tuple[list[Question], dict[str, str]]:
    """The questions that may be trained on, and by id why each of the others may not."""
    found, missing = find_gold(questions, snapshot) if snapshot else (list(questions), [])
    refused = {item.id: f"Its document is {item.doc}, and {item.reason}." for item in missing}
    paper = paper_names(snapshot)
    reserved = {paper(doc) for question in held_out for doc in question.docs}
    for question in found:
        if shared := [doc for doc in question.docs if paper(doc) in reserved]:
            refused[question.id] = f"Its paper {shared[0]} is in the evaluation set."
        elif held_out and not question.docs:
            refused[question.id] = "It names no paper, so it may be about one in the evaluation set."
        elif not question.has_gold:
            refused[question.id] = "It has no gold answer to judge a rollout by."
    return [question for question in found if question.id not in refused], refused


def length(episode: Trajectory) -> tuple[int, int, int]:
    """A key that sorts episodes by length: searches, tokens, then characters, for endpoints that count no tokens."""
    return len(episode.searches), episode.usage.output_tokens, sum(len(step.thought) for step in episode.steps)


def as_example(rollout: Rollout, question: Question, name: str, settings: AgentSettings) -> Example:
    gold = [item for item in question.evidence if item.page]
    is_gold = (lambda view: any(item.covers(view.doc, view.page) for item in gold)) if gold else None
    unused: Any = None
    episode = in_tags(rollout.trajectory, page_tools(unused, settings), settings)
    return replace(from_trajectory(episode, rollout.images, is_gold), id=name, gold=question.answer or None)
