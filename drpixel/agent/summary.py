"""An episode in the terms of someone who asked a question."""

from dataclasses import asdict
from typing import Any

from drpixel.agent.trajectory import ANSWER, Status, Step, Trajectory, View

ENDINGS: dict[Status, str] = {
    "not_found": "The answer was not found in the documents.",
    "out_of_turns": "The model used all its turns without answering.",
    "no_valid_action": "The model did not follow the protocol; try a stronger one, or --set agent.style=guided.",
    "context_full": "The question and one page do not fit in the model's context.",
    "cancelled": "The research was cancelled.",
}


def outcome(episode: Trajectory) -> str:
    """The answer, or a sentence on why there is none."""
    return episode.answer or f"{ENDINGS.get(episode.status, '')} {episode.error}".strip()


def summary(episode: Trajectory) -> dict[str, Any]:
    """What `ask --json` prints."""
    return {
        "answer": episode.answer,
        "status": episode.status,
        "citations": [_place(view) for view in episode.citations],
        "steps": [
            {
                "thought": step.thought,
                "action": step.action and step.action.name,
                "argument": step.action and step.action.argument,
                "pages": [_place(view) for view in step.result.views] if step.result else [],
            }
            for step in episode.steps
        ],
        "usage": asdict(episode.usage) | {"searches": len(episode.searches), "seconds": round(episode.seconds, 2)},
    }


def headline(step: Step) -> str:
    if step.action is None:
        return "No action"
    if step.action.name == ANSWER:
        return f"Answer: {step.action.argument}" if step.sent_back else "Answer"
    return f"{step.action.name.replace('_', ' ').capitalize()}: {step.action.argument}"


def _place(view: View) -> dict[str, Any]:
    return {"doc": view.doc, "source": view.source, "page": view.page}
