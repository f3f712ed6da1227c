"""The agent: think, act, read the result, until it can answer."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Event

from drpixel.agent.page_images import question_picture
from drpixel.agent.policies import POLICIES, style_after, style_for
from drpixel.agent.question import checked_question
from drpixel.agent.rules import Rules, conclude
from drpixel.agent.streaming import Delta, StreamedModel
from drpixel.agent.tools import Tool, call_tool, numbered
from drpixel.agent.trajectory import ANSWER, Display, Result, Status, Step, Trajectory, View
from drpixel.config.agent import AgentSettings
from drpixel.errors import DrpixelError, UsageError
from drpixel.models.chat import Cancelled, ChatError, ChatModel, ContextOverflow, OverQuota, Refused
from drpixel.retrieval.hits import Retriever

_ENDINGS: dict[type[DrpixelError], Status] = {  # the first that an error is an instance of
    Cancelled: "cancelled",
    Refused: "refused",
    OverQuota: "model_error",
    ContextOverflow: "context_full",
    ChatError: "model_error",
    DrpixelError: "search_error",
}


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
        on_delta: Callable[[Delta], None] | None = None,
        cancel: Event | None = None,
    ) -> Trajectory:
        """Runs one episode. Only wrong usage raises; every other ending is a status, outages too: check `failed`."""
        started, settings = time.monotonic(), self.settings
        episode = Trajectory(
            checked_question(question),
            image=image,
            given=tuple(replace(view, id=f"G0_{rank}") for rank, view in enumerate(given)),
            model=self.model.settings.label,
            style=style_for(self.model.settings, settings),
            display=Display(settings.max_pixels, settings.max_side, settings.count_pages_from),
            seed=seed,
        )
        episode = self._play(episode, StreamedModel(self.model, on_delta, cancel), on_step, cancel or Event())
        return replace(episode, seconds=time.monotonic() - started)

    def _play(
        self, start: Trajectory, model: StreamedModel, on_step: Callable[[Step], None], cancel: Event
    ) -> Trajectory:
        policy = POLICIES[start.style](model, self.retriever, self.tools, self.settings)
        rules, episode = Rules(self.tools, self.settings, policy.notices), policy.prepare(start)
        if episode.image is not None:
            episode = replace(episode, image=question_picture(episode.image, episode.display))
        while episode.status == "running":
            before = episode
            try:
                if cancel.is_set():
                    episode = replace(episode, status="cancelled")
                elif len(episode.turns) >= self.settings.max_turns:
                    episode = replace(episode, status="out_of_turns")
                else:
                    model.begin_turn(episode, policy.draft, rules.may_answer(episode))
                    episode = episode.then(*policy.turn(episode, rules.open_tools(episode), rules.may_answer(episode)))
                    episode = self._respond(before, episode.steps[len(before.steps) :], rules)
            except UsageError:
                raise
            except DrpixelError as error:
                if style := style_after(error, episode):
                    return self._play(replace(start, style=style), model, on_step, cancel)
                status = next(status for kind, status in _ENDINGS.items() if isinstance(error, kind))
                episode = replace(episode, status=status, error="" if status == "cancelled" else str(error))
            for step in episode.steps[len(before.steps) :]:
                on_step(step)
        return episode

    def _respond(self, before: Trajectory, turn: Sequence[Step], rules: Rules) -> Trajectory:
        """Accepts a turn's answer, or else sends back what breaks a rule and runs its other calls together."""
        episode = before
        for step in turn:
            if objection := rules.objection(episode, episode.then(step)):
                step = replace(step, notice=objection, sent_back=True)
            elif step.action and step.action.name == ANSWER:
                return conclude(episode.then(step), step.action.argument)
            else:  # it counts against the budget from here on
                step = replace(step, result=Result(searched=rules.tool_of(step).is_search))
            episode = episode.then(step)
        turn, episode = episode.steps[len(before.steps) :], before
        with ThreadPoolExecutor(len(turn)) as threads:
            run = threads.map if len(turn) > 1 else map
            results = list(run(lambda step: step.result and call_tool(rules.tool_of(step), before, step), turn))
        for step, result in zip(turn, results, strict=True):
            episode = episode.then(replace(step, result=result and numbered(result, episode, step, self.settings)))
        if rules.gives_up(episode):
            return replace(episode, status="out_of_tokens" if episode.turns[-1].cut_off else "no_valid_action")
        if rules.spent(episode) and not rules.spent(before):
            *earlier, last = episode.steps
            order = rules.notice("answer_now")
            notice = f"{last.notice.removesuffix(order)} {order}".strip()
            return replace(episode, steps=(*earlier, replace(last, notice=notice)))
        return episode
