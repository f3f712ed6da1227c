"""Runs the missing work of a set of runs as one Ray job: baseline indexes, episodes and verdicts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from drpixel.config.evaluation import JudgeSettings
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError
from drpixel.evaluation.episode_runner import EpisodeRunner
from drpixel.evaluation.grading import cases_for
from drpixel.evaluation.judge import Case, Judge, rubric_of
from drpixel.evaluation.results_folder import VERDICT, Results, verdict_key
from drpixel.evaluation.run_record import Plan, Run, grader_of
from drpixel.evaluation.setting_tools import KINDS_OF, loads_large_encoder
from drpixel.index.chunks import build_units
from drpixel.models.chat import open_chat
from drpixel.runtime.job import Bars, ItemResult, Job, no_bars
from drpixel.runtime.limits import Pace


def execute(plans: Sequence[Plan], results: Results, bars: Bars = no_bars) -> None:
    results.record([plan.run for plan in plans])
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
    grader, start = grader_of(settings), partial(_start_judge, settings)
    keyed = {verdict_key(grader, case): case for case in cases}
    job.run("verdicts", keyed, start, results.verdicts, local_model=not settings.base_url)


def _play(job: Job, results: Results, plans: Sequence[Plan]) -> None:
    places = {plans[run].run.keys[number]: (run, number) for run, number in _interleaved(plans)}
    # A search is cheap and is what people tune, so its results are never taken from an earlier call.
    searches = {key: place for key, place in places.items() if plans[place[0]].run.retrieval_only}
    episodes = job.remaining({key: place for key, place in places.items() if key not in searches}, results.episodes)
    if episodes:
        job.connect()
    for run in sorted({run for run, _ in (searches | episodes).values()}):
        if kinds := KINDS_OF.get(plans[run].settings.eval.setting):
            with job.bars("done") as progress:
                build_units(Corpus(plans[run].run.corpus), plans[run].settings, kinds, progress)
    if searches:
        _search(job, results, plans, searches)
    groups: dict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
    for key, (run, number) in episodes.items():
        reader = plans[run].settings.reader
        groups["" if reader.base_url else repr(reader)][key] = run, number
    for local_model, todo in groups.items():  # a model that runs in process has the cluster to itself
        job.run(
            "episodes",
            todo,
            partial(EpisodeRunner, plans),
            results.episodes,
            local_model=bool(local_model),
            large_encoder=any(loads_large_encoder(plan.settings) for plan in plans),
            commit_seconds=min(plan.settings.eval.commit_seconds for plan in plans),
        )


def _search(job: Job, results: Results, plans: Sequence[Plan], todo: dict[str, tuple[int, int]]) -> None:
    runner, rows, earlier = EpisodeRunner(plans), [], results.episodes.done()
    with job.bars("searches") as progress:
        for key, place in todo.items():
            if (episode := runner.play(*place)).error and key in earlier:  # whose ranking would hide this
                raise DrpixelError(episode.error)
            rows.append((key, episode.error, episode.to_record()))
            if progress:
                progress(len(rows), len(todo))
    results.episodes.add(rows)


def _interleaved(plans: Sequence[Plan]) -> Iterator[tuple[int, int]]:
    """Interleaves runs by question, so that endpoints share the load and a sweep cut short has pairs to compare."""
    for number in range(max(len(plan.run.questions) for plan in plans)):
        yield from ((run, number) for run, plan in enumerate(plans) if number < len(plan.run.questions))


def _start_judge(settings: JudgeSettings, pace: Pace) -> Callable[[Case], ItemResult]:
    judge = Judge(open_chat(settings, pace), rubric_of(settings), settings.votes)

    def vote(case: Case) -> ItemResult:
        verdict = judge(case)
        return ItemResult(VERDICT.dump_json(verdict).decode(), verdict.error, verdict.usage.total)

    return vote
