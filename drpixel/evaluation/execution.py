"""Does whatever a set of runs still lacks, as one Ray job: baselines, episodes, verdicts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from drpixel.config.evaluation import JudgeSettings
from drpixel.corpus.store import Corpus
from drpixel.corpus.units import build_units
from drpixel.errors import DrpixelError
from drpixel.evaluation.episodes import Player
from drpixel.evaluation.grading import cases_for
from drpixel.evaluation.job import Bars, Finished, Job, no_bars
from drpixel.evaluation.judge import Case, Judge, rubric_of
from drpixel.evaluation.limits import Endpoints, loads_large_encoder
from drpixel.evaluation.run import Plan, Run, grader_of
from drpixel.evaluation.setting_tools import KINDS_OF
from drpixel.evaluation.store import Results, episode_row, verdict_key, verdict_row
from drpixel.models.chat import Usage


def execute(plans: Sequence[Plan], results: Results, bars: Bars = no_bars) -> None:
    with Job([plan.settings.limits for plan in plans], bars) as job:
        _play(job, results, plans)
        for grader, settings in {plan.run.grader: plan.settings.judge for plan in plans if plan.run.grader}.items():
            runs = [plan.run for plan in plans if plan.run.grader == grader]
            judge_cases(job, results, cases_of(results, runs), settings)


def cases_of(results: Results, runs: Sequence[Run]) -> Iterator[Case]:
    questions = defaultdict(list)
    for run in runs:
        for key, question in zip(run.keys, run.questions, strict=True):
            questions[key].append(question)
    for key, episode in results.read_episodes(questions):
        if episode.trajectory and not episode.error:
            yield from (case for question in questions[key] for case in cases_for(question, episode.trajectory.claim))


def judge_cases(job: Job, results: Results, cases: Iterable[Case], settings: JudgeSettings) -> None:
    grader, done = grader_of(settings), job.settled(results.verdicts)
    if todo := {key: case for case in cases if (key := verdict_key(grader, case)) not in done}:
        start = partial(_start_judge, settings)
        with job.part("verdicts", len(todo)):
            job.map(todo.items(), start, results.verdicts, local_model=not settings.base_url)


def _play(job: Job, results: Results, plans: Sequence[Plan]) -> None:
    for position, plan in enumerate(plans):
        results.record(plan.run, position)
    done = results.episodes.done()
    groups: dict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
    for run, number in _in_turn(plans):
        plan, reader = plans[run], plans[run].settings.reader
        # A search is cheap and is what people tune, so its results are never taken from an earlier call.
        if (key := plan.run.keys[number]) not in done or plan.run.retrieval_only:
            group = "search" if plan.run.retrieval_only else "" if reader.base_url else repr(reader)
            groups[group][key] = run, number
    if groups.keys() - {"search"}:
        job.start()
    for run in sorted({run for todo in groups.values() for run, _ in todo.values()}):
        if kinds := KINDS_OF.get(plans[run].settings.eval.setting):
            with job.bars("done") as progress:
                build_units(Corpus(plans[run].run.corpus), plans[run].settings, kinds, progress)
    if searches := groups.pop("search", None):
        _search(job, results, plans, searches)
    with job.part("episodes", sum(map(len, groups.values()))):
        for local_model, todo in groups.items():  # a model that runs in process has the cluster to itself
            job.map(
                todo.values(),
                partial(_start_player, plans),
                results.episodes,
                local_model=bool(local_model),
                large_encoder=any(loads_large_encoder(plan.settings) for plan in plans),
                wave_seconds=min(plan.settings.eval.commit_seconds for plan in plans),
            )


def _search(job: Job, results: Results, plans: Sequence[Plan], todo: dict[str, tuple[int, int]]) -> None:
    player, rows, earlier = Player(plans), [], results.episodes.done()
    with job.bars("searches") as progress:
        for key, place in todo.items():
            if (episode := player.play(*place)).error and key in earlier:  # whose ranking would hide this
                raise DrpixelError(episode.error)
            rows.append(episode_row(key, episode))
            if progress:
                progress(len(rows), len(todo))
    results.episodes.add(rows)


def _in_turn(plans: Sequence[Plan]) -> Iterator[tuple[int, int]]:
    """Question by question, so that endpoints share the load and a sweep cut short has pairs to compare."""
    for number in range(max(len(plan.run.questions) for plan in plans)):
        yield from ((run, number) for run, plan in enumerate(plans) if number < len(plan.run.questions))


def _start_player(plans: Sequence[Plan], models: Endpoints) -> Callable[[tuple[int, int]], Finished]:
    player = Player(plans, models.open)

    def play(place: tuple[int, int]) -> Finished:
        episode = player.play(*place)
        usage = episode.trajectory.usage if episode.trajectory else Usage()
        return episode_row(plans[place[0]].run.keys[place[1]], episode), usage

    return play


def _start_judge(settings: JudgeSettings, models: Endpoints) -> Callable[[tuple[str, Case]], Finished]:
    judge = Judge(models.open(settings), rubric_of(settings), settings.votes)

    def vote(item: tuple[str, Case]) -> Finished:
        verdict = judge(item[1])
        return verdict_row(item[0], verdict), verdict.usage

    return vote
