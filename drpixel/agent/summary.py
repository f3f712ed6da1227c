"""Summarises an episode for the user: its answer, citations and steps, as text or JSON."""

from dataclasses import asdict
from typing import Any

from drpixel.agent.trajectory import ANSWER, Status, Step, Trajectory, View

STRONGER_MODEL = "For a stronger reader, add --model NAME --base-url URL to the command."
ENDINGS: dict[Status, str] = {
    "not_found": "The answer was not found in the documents.",
    "out_of_tokens": "The model was still reasoning or writing when its tokens ran out; raise reader.max_tokens.",
    "out_of_turns": "The model used all its turns without answering.",
    "no_valid_action": "The model did not follow the protocol; try a stronger one, or --set agent.style=guided.",
    "context_full": "The question and one page do not fit in the model's context.",
    "cancelled": "The research was cancelled.",
}


def outcome(episode: Trajectory) -> str:
    """The answer, or why there is none followed by what the model did find."""
    return f"{ending(episode)} {episode.answer}".strip()


def ending(episode: Trajectory) -> str:
    """Why there is no answer, in words; empty if there is one."""
    if episode.steps and (doubt := episode.steps[-1].doubt):
        return f"The reader is unsure, and gives no answer. {doubt.reason} {STRONGER_MODEL}"
    return f"{ENDINGS.get(episode.status, '')} {episode.error}".strip()


def summary(episode: Trajectory) -> dict[str, Any]:
    """What `ask --json` prints."""
    closest = [_place(view) | {"passage": view.text} for view in episode.closest]
    return {
        "answer": episode.answer,
        "status": episode.status,
        "citations": [_place(view) | bibliography(episode, view) for view in episode.citations],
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
    } | ({"closest": closest, "message": ending(episode)} if episode.status == "unsure" else {})


def bibliography(episode: Trajectory, view: View) -> dict[str, Any]:
    """The title, authors, date and categories of the view's paper, if arXiv gave them; else empty."""
    hits = (hit for step in episode.searches if step.result for hit in step.result.hits)
    hit = next((hit for hit in hits if hit.doc == view.doc and hit.date), None)
    return {name: getattr(hit, name) for name in ("title", "authors", "date", "categories")} if hit else {}


def byline(episode: Trajectory, view: View) -> str:
    if not (known := bibliography(episode, view)):
        return ""
    authors = ", ".join(known["authors"][:3]) + (" et al" if len(known["authors"]) > 3 else "")
    return ". ".join(filter(None, (known["title"], authors, known["date"], ", ".join(known["categories"]))))


def headline(step: Step) -> str:
    if step.action is None:
        return "No action"
    if step.action.name == ANSWER:
        return f"Answer: {step.action.argument}" if step.sent_back else "Answer"
    return f"{step.action.name.replace('_', ' ').capitalize()}: {step.action.argument}"


def _place(view: View) -> dict[str, Any]:
    return {"doc": view.doc, "source": view.source, "page": view.page}
