"""Grades and measures the stored episodes of runs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile
from typing import Any

from drpixel.evaluation.episode_metrics import Measures, episode_measures, stopping, summed
from drpixel.evaluation.grading import cases_for, grade
from drpixel.evaluation.judge import Verdict
from drpixel.evaluation.question import VISUAL, Question
from drpixel.evaluation.ranking_metrics import ranking_measures
from drpixel.evaluation.results_folder import Episode, Results, verdict_key
from drpixel.evaluation.run_record import Run

_ORDER = ("text", *VISUAL, "visual")


@dataclass(frozen=True, slots=True)
class Outcome:
    key: str
    question: Question
    answer: str
    status: str
    measures: Measures
    error: str = ""  # the episode or its every vote failed, so it counts for nothing


@dataclass(frozen=True)
class Scored:
    run: Run
    outcomes: list[Outcome] = field(default_factory=list)  # of the questions that have been played, in order

    @property
    def graded_by(self) -> str | None:
        if self.run.retrieval_only:
            return None
        judge = self.run.config["judge"]
        return graded_by(judge["model"], judge["votes"])

    def summary(self) -> dict[str, Any]:
        run, outcomes = self.run, self.outcomes
        return {
            "run": run.labels,
            "questions": len(run.questions),
            "finished": sum(not outcome.error for outcome in outcomes),
            "graded": sum("accuracy" in outcome.measures for outcome in outcomes),
            "graded_by": self.graded_by,
            "metrics": means(outcomes),
            "by_modality": {
                name: {"questions": len(some), **means(some)} for name, some in by_modality(outcomes).items()
            },
            "stopping": stopping(search_counts(outcomes)),
            "tokens": self._tokens(),
            "failed": [{"id": outcome.question.id, "reason": outcome.error} for outcome in outcomes if outcome.error],
            "missing": [asdict(item) for item in run.missing],
            "corpus_version": run.corpus_version,
        }

    def _tokens(self) -> dict[str, int]:
        """The tokens that the reader used, and what all the benchmark's questions would take at that rate."""
        counts = [
            outcome.measures["input_tokens"][0] + outcome.measures["output_tokens"][0]
            for outcome in self.outcomes
            if "input_tokens" in outcome.measures
        ]
        return {"used": int(sum(counts)), "projected": round(sum(counts) / max(1, len(counts)) * self.run.available)}


def graded_by(judge: str, votes: int) -> str:
    return f"{judge}, {votes} votes" if judge else "normalised match"


def score(results: Results, runs: Sequence[Run]) -> list[Scored]:
    """Grades and measures each run's stored episodes, with only a few trajectories in memory at a time."""
    scored = []
    verdicts = results.read_verdicts() if any(run.grader for run in runs) else {}
    for run in _with_distinct_labels(runs):
        questions = dict(zip(run.keys, run.questions, strict=True))
        episodes = results.read_episodes(questions)
        found = {key: _outcome(run, key, questions[key], episode, verdicts) for key, episode in episodes}
        scored.append(Scored(run, [found[key] for key in run.keys if key in found]))
    return scored


def _with_distinct_labels(runs: Sequence[Run]) -> Iterator[Run]:
    """Adds to the labels of runs whose question files share a name, or which differ only in their corpus."""
    for run in runs:
        labels = dict(run.labels)
        sources = {other.source for other in runs if other.labels["benchmark"] == labels["benchmark"]} - {""}
        if len(sources) > 1 and run.source:
            labels["benchmark"] = _distinct_suffix(run.source, sources)
        corpora = {other.corpus for other in runs if (other.labels, other.source) == (run.labels, run.source)}
        if len(corpora) > 1:
            labels["corpus"] = _distinct_suffix(run.corpus, corpora)
        yield replace(run, labels=labels)


def _distinct_suffix(path: str, paths: Collection[str]) -> str:
    """The path without the folders that all of `paths` share."""
    shared = takewhile(lambda steps: len(set(steps)) == 1, zip(*(one.split("/")[:-1] for one in paths), strict=False))
    return "/".join(path.split("/")[len(list(shared)) :])


def means(outcomes: Iterable[Outcome]) -> dict[str, float]:
    sums = summed(measure for outcome in outcomes for measure in outcome.measures.items())
    return {name: value / weight for name, (value, weight) in sums.items()}


def by_modality(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    groups = defaultdict(list)
    for outcome in outcomes:
        if (name := outcome.question.modality) and outcome.measures:
            for group in (name, "visual") if name in VISUAL else (name,):
                groups[group].append(outcome)
    return {name: groups[name] for name in sorted(groups, key=lambda name: (*_ORDER, name).index(name))}


def search_counts(outcomes: Iterable[Outcome]) -> list[int]:
    return [int(outcome.measures["searches"][0]) for outcome in outcomes if "searches" in outcome.measures]


def graded(question: Question, answer: str, grader: str, verdicts: Mapping[str, Verdict]) -> tuple[float | None, str]:
    """The score from stored verdicts, or why there is none yet."""
    unjudged = Verdict(None, error="It has not been judged yet.")
    asked = {case: verdicts.get(verdict_key(grader, case), unjudged) for case in cases_for(question, answer) if grader}
    if errors := [verdict.error for verdict in asked.values() if verdict.score is None]:
        return None, errors[0]
    return grade(question, answer, (lambda case: asked[case].score) if grader else None), ""


def _outcome(run: Run, key: str, question: Question, episode: Episode, verdicts: Mapping[str, Verdict]) -> Outcome:
    trajectory = episode.trajectory
    answer, status = (trajectory.answer, trajectory.status) if trajectory else ("", "")
    if episode.error:
        return Outcome(key, question, answer, status, {}, episode.error)
    measures: Measures = {}
    if trajectory:
        value, error = graded(question, trajectory.claim, run.grader, verdicts)
        if error:
            return Outcome(key, question, answer, status, {}, error)
        evidence = question.evidence if episode.ranking is not None else ()  # else nothing could be retrieved
        measures = episode_measures(trajectory, evidence, value, run.config["agent"]["max_searches"])
    if episode.ranking is not None:
        measures |= {name: (value, 1) for name, value in ranking_measures(episode.ranking, question.evidence).items()}
    return Outcome(key, question, answer, status, measures)
