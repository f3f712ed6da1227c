"""An episode before its first turn."""

from collections.abc import Sequence
from dataclasses import replace

from drpixel.agent.pictures import question_picture
from drpixel.agent.protocol import NOT_FOUND
from drpixel.agent.templates import render
from drpixel.agent.tools import Tool
from drpixel.agent.trajectory import Display, Style, Trajectory, View
from drpixel.config.agent import AgentSettings, ChatSettings
from drpixel.errors import UsageError
from drpixel.models.chat.messages import valid_unicode

MAX_QUESTION = 20_000  # characters


def opening(
    question: str,
    image: bytes | None,
    given: Sequence[View],
    seed: int | None,
    model: ChatSettings,
    tools: Sequence[Tool],
    settings: AgentSettings,
) -> Trajectory:
    style = style_for(model, settings)
    display = Display(settings.max_pixels, settings.max_side, settings.count_pages_from)
    if style == "guided":  # three of SmolVLM's tiles across a page, and two across a region
        display = replace(display, max_side=min(display.max_side, 1536), zoom_side=min(display.max_side, 1024))
    return Trajectory(
        question=checked_question(question),
        system="" if style == "guided" else system_prompt(tools, settings, bool(given)),
        image=None if image is None else question_picture(image, display),
        given=tuple(replace(view, id=f"G0_{rank}") for rank, view in enumerate(given)),
        model=model.label,
        style=style,
        display=display,
        seed=seed,
    )


def checked_question(question: str) -> str:
    if not question.strip():
        raise UsageError("The question is empty.")
    if len(question) > MAX_QUESTION:
        raise UsageError(f"The question has {len(question):,} characters; the limit is {MAX_QUESTION:,}.")
    return valid_unicode(question).strip()


def style_for(model: ChatSettings, settings: AgentSettings) -> Style:
    """SmolVLM cannot follow the protocol unless it has been trained to."""
    if settings.style != "auto":
        return settings.style
    if "smolvlm" not in model.model.lower():
        return "free"
    return "grammar" if model.adapter else "guided"


def system_prompt(tools: Sequence[Tool], settings: AgentSettings, given: bool = False) -> str:
    if not settings.system_prompt:
        return render(
            "system.jinja",
            tools=tools,
            searches=any(tool.is_search for tool in tools),
            given=given,
            max_searches=settings.max_searches,
            not_found=NOT_FOUND,
        )
    return settings.prompt_text
