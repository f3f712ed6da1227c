"""The protocol's limits: which actions are open, which turns are sent back, and how an episode ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from drpixel.agent.citations import cited_ids, without_citations
from drpixel.agent.tags import NOT_FOUND, says_not_found, without_not_found
from drpixel.agent.templates import render
from drpixel.agent.tools import Tool
from drpixel.agent.trajectory import ANSWER, Step, Trajectory, View
from drpixel.config.agent import AgentSettings

NOTICES = ("no_action", "unknown_tool", "search_first", "cite", "answer_now", "cut_off")


@dataclass(frozen=True)
class Rules:
    tools: Sequence[Tool]
    settings: AgentSettings
    notices: str = "notice.jinja"  # the template that words them

    def spent(self, episode: Trajectory) -> bool:
        """Whether the next turn must be the answer."""
        last_turn = len(episode.turns) >= max(1, self.settings.max_turns - 1)
        return last_turn or len(episode.searches) >= self.settings.max_searches

    def open_tools(self, episode: Trajectory) -> Sequence[Tool]:
        return () if self.spent(episode) else self.tools

    def may_answer(self, episode: Trajectory) -> bool:
        return bool(episode.searches) or not any(tool.is_search for tool in self.open_tools(episode))

    def objection(self, before: Trajectory, episode: Trajectory) -> str:
        """Why the turn from `before` to `episode` is sent back, in words for the model; or nothing."""
        action = episode.steps[-1].action
        if action and action.name == ANSWER:
            if not self.may_answer(before):
                return self.notice("search_first")
            return self.notice("cite") if self._should_cite(episode, action.argument) else ""
        if self.spent(before):
            return self.notice("answer_now")
        if action is None:
            return self.notice("cut_off" if episode.steps[-1].cut_off else "no_action")
        return "" if any(tool.name == action.name for tool in self.tools) else self.notice("unknown_tool")

    def tool_of(self, step: Step) -> Tool:
        return next(tool for tool in self.tools if step.action and tool.name == step.action.name)

    def gives_up(self, episode: Trajectory) -> bool:
        in_a_row = list(takewhile(lambda step: step.sent_back, reversed(episode.turns)))
        return len(in_a_row) > self.settings.max_corrections

    def notice(self, name: str) -> str:
        return render(self.notices, notice=name, tools=[tool.name for tool in self.tools], not_found=NOT_FOUND)

    def _should_cite(self, episode: Trajectory, answer: str) -> bool:
        """Whether to send the answer back for a citation. It goes back once, and never if that could lose it."""
        return (
            self.settings.require_citation
            and bool(episode.shown)
            and not says_not_found(without_citations(answer))
            and not _citations(episode, answer)
            and len(episode.turns) < self.settings.max_turns
            and not any(step.sent_back for step in episode.turns[-2:])
            and not any(self.notice("cite") in step.notice for step in episode.steps)
            and self.settings.max_corrections > 0
        )


def conclude(episode: Trajectory, answer: str) -> Trajectory:
    """Ends the episode with the model's answer and the pages that it cites."""
    if episode.steps[-1].doubt:
        return replace(episode, status="unsure")
    text, citations = without_citations(answer), _citations(episode, answer)
    if says_not_found(text) or not text:
        words = without_not_found(text)
        return replace(episode, status="not_found", answer=words, citations=citations if words else ())
    return replace(episode, status="answered", answer=text, citations=citations)


def _citations(episode: Trajectory, text: str) -> tuple[View, ...]:
    shown = episode.shown
    pages: dict[tuple[str, int], View] = {}
    for view in (shown[name] for name in cited_ids(text) if name in shown):
        pages.setdefault((view.doc, view.page), view)
    return tuple(pages.values())
