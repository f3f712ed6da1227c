"""Does whatever a set of runs still lacks, as one Ray job: baselines, episodes, verdicts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import astuple
from functools import cache, partial
from typing import Any

from drpixel.config.evaluation import JudgeSettings, LimitSettings
from drpixel.corpus.ingest import Progress
from drpixel.corpus.store import Corpus
from drpixel.corpus.units import build_units
from drpixel.evaluation.episodes import KINDS_OF, Player
from drpixel.evaluation.grading import cases_for
from drpixel.evaluation.judge import Case, Judge, rubric_of
from drpixel.evaluation.limits import Endpoints, Meter, endpoints
from drpixel.evaluation.run import Plan, Run
from drpixel.evaluation.store import Results, episode_row, verdict_key, verdict_row
from drpixel.models.chat import Usage
from drpixel.models.encoders import is_light
from drpixel.runtime.pipeline import resumable_map

Bars = Callable[[str], AbstractContextManager[Progress | None]]
"""Opens a display of progress for a unit of work."""

Finished = tuple[tuple[str, str, str], Usage]


def no_bars(unit: str) -> AbstractContextManager[None]:
    return nullcontext()


class Job(ExitStack):
    """Starts Ray when it first has work for it, and keeps it until the end."""

    def __init__(self, results: Results, limits: Sequence[LimitSettings], bars: Bars = no_bars) -> None:
        super().__init__()
        self._results, self._bars = results, bars
        strictest: list[Any] = [
            min(filter(None, values), default=None) for values in zip(*map(astuple, limits), strict=True)
        ]
        self._limits = LimitSettings(*strictest)
        self._meter = Meter(self._limits)
        self._endpoints: Callable[[], Endpoints] = cache(lambda: self.enter_context(endpoints(self._limits)))

    def play(self, plans: Sequence[Plan]) -> None:
        for position, plan in enumerate(plans):
            self._results.record(plan.run, position)
        done = self._results.episodes.done()
        groups: dict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
        for run, number in _in_turn(plans):
            plan = plans[run]
            # A search is cheap and is what people tune, so its results are never taken from an earlier call.
            if (key := plan.run.keys[number]) not in done or plan.run.retrieval_only:
                reader = plan.settings.reader
                groups["search" if plan.run.retrieval_only else "" if reader.base_url else repr(reader)][key] = (
                    run,
                    number,
                )
        if groups.keys() - {"search"}:
            self._endpoints()
        for run in sorted({run for group in groups.values() for run, _ in group.values()}):
            if kinds := KINDS_OF.get(plans[run].settings.eval.setting):
                with self._bars("done") as progress:
                    build_units(Corpus(plans[run].run.corpus), plans[run].settings, kinds, progress)
        if searches := groups.pop("search", None):
            self._search(plans, searches)
        with self._bars("episodes") as progress:
            self._meter.begin("episodes", sum(map(len, groups.values())), progress)
            for local_model, group in groups.items():  # a model that runs in process has the cluster to itself
                large = any(_has_large_encoder(plan) for plan in plans)
                start = partial(_start_player, plans, self._endpoints())
                resumable_map(
                    group.values(),
                    [self._endpoints().stage(start, local_model=bool(local_model), large_encoder=large)],
                    commit=lambda wave: self._results.episodes.add([row for row, _ in wave]),
                    wave_seconds=min(plan.settings.eval.commit_seconds for plan in plans),
                    on_result=self._count,
                )

    def judge(self, runs: Sequence[Run], settings: JudgeSettings) -> None:
        """`runs` share this judge."""
        questions = defaultdict(list)
        for run in runs:
            for key, question in zip(run.keys, run.questions, strict=True):
                questions[key].append(question)
        done, cases = self._results.verdicts.done(), dict[str, Case]()
        for key, episode in self._results.read_episodes(questions):
            for question in questions[key] if episode.trajectory and not episode.error else ():
                asked = cases_for(question, episode.trajectory.answer if episode.trajectory else "")
                cases |= {name: case for case in asked if (name := verdict_key(runs[0].grader, case)) not in done}
        if not cases:
            return
        start = partial(_start_judge, settings, rubric_of(settings), self._endpoints())
        with self._bars("verdicts") as progress:
            self._meter.begin("verdicts", len(cases), progress)
            resumable_map(
                cases.items(),
                [self._endpoints().stage(start, local_model=not settings.base_url)],
                commit=lambda wave: self._results.verdicts.add([row for row, _ in wave]),
                wave_seconds=5,
                on_result=self._count,
            )

    def _search(self, plans: Sequence[Plan], todo: dict[str, tuple[int, int]]) -> None:
        player, rows = Player(plans), []
        with self._bars("searches") as progress:
            for key, place in todo.items():
                rows.append(episode_row(key, player.play(*place)))
                if progress:
                    progress(len(rows), len(todo))
        self._results.episodes.add(rows)

    def _count(self, finished: Finished) -> None:
        (_, error, _), usage = finished
        self._meter.count(usage, error)


def execute(plans: Sequence[Plan], results: Results, bars: Bars = no_bars) -> None:
    with Job(results, [plan.settings.limits for plan in plans], bars) as job:
        job.play(plans)
        for grader, settings in {plan.run.grader: plan.settings.judge for plan in plans if plan.run.grader}.items():
            job.judge([plan.run for plan in plans if plan.run.grader == grader], settings)


def _in_turn(plans: Sequence[Plan]) -> Iterator[tuple[int, int]]:
    """Question by question, so that endpoints share the load and a sweep cut short has pairs to compare."""
    for number in range(max(len(plan.run.questions) for plan in plans)):
        yield from ((run, number) for run, plan in enumerate(plans) if number < len(plan.run.questions))


def _has_large_encoder(plan: Plan) -> bool:
    settings = plan.settings
    encoders = (settings.embedder, settings.baselines.text_embedder)
    return settings.eval.setting not in ("oracle", "closed-book") and any(one and not is_light(one) for one in encoders)


def _start_player(plans: Sequence[Plan], models: Endpoints) -> Callable[[tuple[int, int]], Finished]:
    player = Player(plans, models.open)

    def play(place: tuple[int, int]) -> Finished:
        episode = player.play(*place)
        usage = episode.trajectory.usage if episode.trajectory else Usage()
        return episode_row(plans[place[0]].run.keys[place[1]], episode), usage

    return play


def _start_judge(settings: JudgeSettings, rubric: str, models: Endpoints) -> Callable[[tuple[str, Case]], Finished]:
    judge = Judge(models.open(settings), rubric, settings.votes)

    def vote(item: tuple[str, Case]) -> Finished:
        verdict = judge(item[1])
        return verdict_row(item[0], verdict), verdict.usage

    return vote
