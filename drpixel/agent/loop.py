"""The agent: think, act, read the result, until it can answer."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from threading import Event

from drpixel.agent.page_images import question_picture
from drpixel.agent.policies import POLICIES, style_for
from drpixel.agent.question import checked_question
from drpixel.agent.rules import Rules, conclude
from drpixel.agent.tools import Tool
from drpixel.agent.trajectory import ANSWER, Action, Display, Result, Step, Trajectory, View
from drpixel.config.agent import AgentSettings
from drpixel.errors import DrpixelError, NotFound, UsageError
from drpixel.models.chat import ChatError, ChatModel, ContextOverflow, OverQuota
from drpixel.retrieval.hits import Retriever


@dataclass(frozen=True)
class Agent:
    """Answers questions with a chat model and tools. It keeps no state, so many threads may share one."""

    model: ChatModel
    retriever: Retriever  # supplies the pixels of whatever the tools return
    tools: Sequence[Tool]
    settings: AgentSettings

    def run(
        self,
        question: str,
        *,
        image: bytes | None = None,
        given: Sequence[View] = (),
        seed: int | None = None,
        on_step: Callable[[Step], None] = lambda step: None,
        cancel: Event | None = None,
    ) -> Trajectory:
        """Runs one episode. Only wrong usage raises; every other ending is a status, outages too: check `failed`."""
        started = time.monotonic()
        settings, style = self.settings, style_for(self.model.settings, self.settings)
        policy, rules = POLICIES[style](self.model, self.retriever, self.tools, settings), Rules(self.tools, settings)
        episode = Trajectory(
            checked_question(question),
            given=tuple(replace(view, id=f"G0_{rank}") for rank, view in enumerate(given)),
            model=self.model.settings.label,
            style=style,
            display=Display(settings.max_pixels, settings.max_side, settings.count_pages_from),
            seed=seed,
        )
        episode = policy.prepare(episode)
        if image is not None:
            episode = replace(episode, image=question_picture(image, episode.display))

        while episode.status == "running":
            before = episode
            try:
                if cancel and cancel.is_set():
                    episode = replace(episode, status="cancelled")
                elif len(episode.steps) == self.settings.max_turns:
                    episode = replace(episode, status="out_of_turns")
                else:
                    episode = episode.then(policy.turn(episode, rules.open_tools(episode), rules.may_answer(episode)))
                    episode = self._respond(before, episode, rules)
            except UsageError:
                raise
            except ChatError as error:
                full = isinstance(error, ContextOverflow) and not isinstance(error, OverQuota)
                episode = replace(episode, status="context_full" if full else "model_error", error=str(error))
            except DrpixelError as error:
                episode = replace(episode, status="search_error", error=str(error))
            if len(episode.steps) > len(before.steps):
                on_step(episode.steps[-1])
        return replace(episode, seconds=time.monotonic() - started)

    def _respond(self, before: Trajectory, episode: Trajectory, rules: Rules) -> Trajectory:
        """Sends the newest turn back, accepts its answer, or runs its tool."""
        step = episode.steps[-1]
        if objection := rules.objection(before, episode):
            episode = before.then(replace(step, notice=objection, sent_back=True))
            if rules.gives_up(episode):
                return replace(episode, status="no_valid_action")
        elif step.action and step.action.name == ANSWER:
            return conclude(episode, step.action.argument)
        elif step.action:
            episode = before.then(replace(step, result=self._call(step.action, episode)))
        if rules.spent(episode) and not rules.spent(before):
            step = episode.steps[-1]
            notice = f"{step.notice} {rules.notice('answer_now')}".strip()
            episode = before.then(replace(step, notice=notice))
        return episode

    def _call(self, action: Action, episode: Trajectory) -> Result:
        tool = next(tool for tool in self.tools if tool.name == action.name)
        try:
            result = tool.run(action.argument, episode)
        except NotFound as error:
            if tool.is_search:  # the model named nothing, so the fault is not its own
                raise
            result = Result(note=str(error))
        call = sum(step.result is not None for step in episode.steps)
        views = tuple(replace(view, id=f"P{call}_{rank}") for rank, view in enumerate(result.views))
        return replace(result, views=views, searched=tool.is_search)
