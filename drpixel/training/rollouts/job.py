"""`rollouts`: has the teacher answer each question several times, and keeps its shortest correct trajectories."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from drpixel.agent import page_tools
from drpixel.agent.policies import wording
from drpixel.api import Location
from drpixel.config import Settings
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError, UsageError
from drpixel.evaluation.benchmarks import read_benchmark
from drpixel.evaluation.grading import cases_for
from drpixel.evaluation.job import judge_cases
from drpixel.evaluation.planning import read_picture
from drpixel.evaluation.question import Question
from drpixel.evaluation.results_folder import Results
from drpixel.evaluation.run_record import grader_of
from drpixel.evaluation.scores import graded, graded_by
from drpixel.evaluation.setting_tools import loads_large_encoder
from drpixel.models.identity import model_identity
from drpixel.runtime.job import Bars, Job, no_bars
from drpixel.runtime.ledger import Ledger, digest
from drpixel.runtime.limits import Stopped
from drpixel.training.jsonl import ExampleFile
from drpixel.training.rollouts.selection import admit, as_example, length, of_modality
from drpixel.training.rollouts.teacher import Rollout, RolloutTask, start_teacher, teacher_agent
from drpixel.training.stage_settings import note_settings


@dataclass(frozen=True)
class TrainingQuestions:
    """The training questions, as the user names them."""

    questions: str
    modalities: Sequence[str] = ()
    held_out: Sequence[str] = ()  # evaluation sets, whose papers must not be trained on
    limit: int | None = None


@dataclass(frozen=True)
class RolloutReport:
    out: str
    questions: int
    rollouts: int
    correct: int
    kept: int
    graded_by: str
    tokens: dict[str, int]
    refused: list[dict[str, str]]
    failed: list[dict[str, str]]  # by an outage; the next call tries them again
    stopped: str  # why it ended early, if it did


def write_rollouts(
    selection: TrainingQuestions,
    out: Location,
    corpus: Corpus,
    settings: Settings,
    bars: Bars = no_bars,
    retry: bool = True,
) -> RolloutReport:
    if not settings.teacher.model:
        raise UsageError("There is no teacher; name one with --model and --base-url, or under `teacher` in a config.")
    settings = replace(settings, agent=teacher_agent(settings))
    admitted, refused = _questions(selection, corpus, settings)
    questions = admitted[: selection.limit]
    tasks = {task.key: task for task in _assignments(questions, settings)}
    results, grader = Results(out), grader_of(settings.judge)
    ledger = Ledger(f"{results.uri}/rollouts.lance")
    ledger.add([])  # a folder that cannot be written to should show before the teacher is paid
    stopped = ""
    with Job([settings.limits], bars, retry_failed=retry) as job:
        try:
            job.run(
                "rollouts",
                tasks,
                partial(start_teacher, corpus.uri, results.uri, settings),
                ledger,
                local_model=not settings.teacher.base_url,
                large_encoder=loads_large_encoder(settings),
                commit_seconds=settings.eval.commit_seconds,
            )
        except Stopped as stop:
            stopped = str(stop)
        if grader:
            job.lift_budget()
            answers = ((task.question, rollout.trajectory.claim) for task, rollout in _finished(ledger, tasks))
            judge_cases(job, results, (case for pair in answers for case in cases_for(*pair)), settings.judge)

    verdicts = results.read_verdicts()
    failed = {key: error for key, error, _ in ledger.read(tasks.keys() - ledger.done())}
    correct, tokens, finished = defaultdict(list), 0, 0
    for task, rollout in _finished(ledger, tasks):
        episode = rollout.trajectory
        tokens += episode.usage.total
        score, error = graded(task.question, episode.claim, grader, verdicts)
        finished += not error
        if error:
            failed[task.key] = error
        elif score == 1 and episode.status in ("answered", "not_found"):
            correct[task.question.id].append((length(episode), task.sample, task.key))
    kept = {key: tasks[key] for found in correct.values() for *_, key in sorted(found)[: settings.rollouts.keep]}
    file = ExampleFile(f"{results.uri}/trajectories.jsonl")
    if kept:  # a run that went wrong must not empty the file of one that did not
        note_settings(results.uri, settings)
        file.write(
            as_example(rollout, task.question, _name(task), settings.agent) for task, rollout in _finished(ledger, kept)
        )
    return RolloutReport(
        file.uri,
        len(questions),
        finished,
        sum(map(len, correct.values())),
        len(kept),
        graded_by(settings.judge.model, settings.judge.votes),
        {"used": tokens, "projected": tokens * len(admitted) * settings.rollouts.samples // max(1, finished)},
        [{"id": id, "reason": reason} for id, reason in refused.items()],
        [{"id": _name(tasks[key]), "reason": reason} for key, reason in failed.items()],
        stopped,
    )


def _questions(
    selection: TrainingQuestions, corpus: Corpus, settings: Settings
) -> tuple[list[Question], dict[str, str]]:
    questions = of_modality(read_benchmark(selection.questions, settings.eval.language).questions, selection.modalities)
    held_out: list[Question] = []
    for source in selection.held_out:
        held_out += (others := read_benchmark(source, "all").questions)
        if not any(question.docs for question in others):
            raise DrpixelError(f"The questions in {source} name no papers, so there are none to hold out.")
    admitted, refused = admit(questions, held_out, None if settings.remote.url else Snapshot(corpus))
    if not admitted:
        id, reason = next(iter(refused.items()))
        raise DrpixelError(f"No question in {selection.questions} can be trained on. Question {id}: {reason}")
    return admitted, refused


def _assignments(questions: Sequence[Question], settings: Settings) -> Iterator[RolloutTask]:
    """A task for each sample of each question. Its key omits the corpus, whose growth must not void paid work."""
    agent = settings.agent
    unused: Any = None
    prompt = wording(settings.teacher, page_tools(unused, agent), agent)
    inputs = digest(model_identity(settings.teacher), agent, prompt, settings.eval.seed)
    for question in questions:
        image = read_picture(question.image) if question.image else None
        key = digest(inputs, question.id, question.prompt, image)
        for sample in range(settings.rollouts.samples):
            yield RolloutTask(f"{key}-{sample}", question, sample, image)


def _finished(ledger: Ledger, tasks: Mapping[str, RolloutTask]) -> Iterator[tuple[RolloutTask, Rollout]]:
    return ((tasks[key], Rollout.from_record(record)) for key, error, record in ledger.read(tasks) if not error)


def _name(task: RolloutTask) -> str:
    return f"{task.question.id}/{task.sample}"
