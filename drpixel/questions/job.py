"""`questions`: tries candidates in rounds until there are enough questions or no candidates are left."""

import math
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_args

from drpixel.api import Location
from drpixel.config import Settings
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.evaluation.gold_documents import paper_names
from drpixel.evaluation.run_record import files_digest, grader_of
from drpixel.evaluation.scores import graded_by
from drpixel.models.identity import model_identity
from drpixel.questions.drafting import ATTEMPT, Attempt, Drafter, Filter
from drpixel.questions.filters import DuplicateFilter
from drpixel.questions.question_set import Entry, QuestionSet
from drpixel.questions.sampling import Sampler, Task, quotas
from drpixel.runtime.job import Bars, Job, no_bars
from drpixel.runtime.ledger import Ledger, digest
from drpixel.runtime.limits import Stopped

_STAGES = (*get_args(Filter), "not_duplicate")
_MIN_PASS_RATE = 0.1  # that a round is planned for, so that a bad start does not commit the whole corpus
_OUTAGE = 5  # failures, in rounds that had nothing else


@dataclass
class Tally:
    """Counts the outcomes of the candidates tried so far, and holds the questions that are kept."""

    wanted: dict[str, int]
    tried: Counter[str] = field(default_factory=Counter)  # by modality
    passed: Counter[str] = field(default_factory=Counter)
    fell: Counter[str] = field(default_factory=Counter)  # by stage
    kept: list[tuple[Task, Attempt]] = field(default_factory=list)
    malformed: list[dict[str, str]] = field(default_factory=list)
    outages: list[dict[str, str]] = field(default_factory=list)
    tokens: int = 0
    duplicates: DuplicateFilter = field(default_factory=DuplicateFilter)

    def next_round(self, room: float, spent: Container[str]) -> dict[str, int]:
        """How many candidates of each modality to try next, at the pass rate so far. At most `room` in all."""
        needed = {name: self._needed(name) for name in self.wanted if name not in spent}
        turns = sorted(((turn + 0.5) / count, name) for name, count in needed.items() for turn in range(count))
        return Counter(name for _, name in turns[: int(min(room, len(turns)))])

    def _needed(self, name: str) -> int:
        share = max(_MIN_PASS_RATE, (self.passed[name] + 1) / (self.tried[name] + 1))
        return math.ceil((self.wanted[name] - self.passed[name]) / share)

    def add(self, task: Task, error: str, record: str) -> None:
        name, place = task.candidate.modality, f"{task.document.doc} p. {task.candidate.page}"
        self.tried[name] += 1
        if error:
            self.outages.append({"id": place, "reason": error})
            return
        attempt = ATTEMPT.validate_json(record)
        self.tokens += attempt.tokens
        if attempt.malformed:
            self.malformed.append({"id": place, "reason": attempt.malformed})
        elif attempt.fell_at or not self.duplicates.admits(attempt.question, attempt.answer):
            self.fell[attempt.fell_at or "not_duplicate"] += 1
        else:
            self.passed[name] += 1
            if self.passed[name] <= self.wanted[name]:
                self.kept.append((task, attempt))

    def funnel(self) -> list[dict[str, Any]]:
        """How many candidates are left after each filter. Shares leave out malformed replies and outages."""
        left = judged = self.tried.total() - len(self.malformed) - len(self.outages)
        return [
            {"stage": stage, "left": (left := left - self.fell[stage]), "share": left / max(1, judged)}
            for stage in _STAGES
        ]


def build_questions(
    out: Location, corpus: Corpus, settings: Settings, limit: int | None = None, bars: Bars = no_bars
) -> dict[str, Any]:
    """Writes questions to `out` from at most `limit` candidates. Called again, it reuses the stored outcomes."""
    snapshot, sets, tally = Snapshot(corpus), QuestionSet(out), Tally(quotas(settings.questions))
    ledger = Ledger(f"{sets.uri}/attempts.lance")
    grader = grader_of(settings.judge) or files_digest("drpixel.evaluation.match")
    prompts = files_digest("drpixel.questions.prompts")
    writer = digest(model_identity(settings.reader), prompts, grader, settings.agent.max_pixels)
    local = not settings.reader.base_url or bool(settings.judge.model and not settings.judge.base_url)
    with Job([settings.limits], bars) as job:
        sampler, in_a_row, stopped = Sampler(snapshot, settings, writer, job), 0, ""
        while wanted := tally.next_round((limit or math.inf) - tally.tried.total(), sampler.spent):
            tasks, start = sampler.draw(wanted), partial(Drafter, corpus.uri, settings)
            try:
                job.run("regions", {task.key: task for task in tasks}, start, ledger, local_model=local)
            except Stopped as stop:
                stopped = str(stop)
            rows = {key: (error, record) for key, error, record in ledger.read({task.key for task in tasks})}
            for task in (task for task in tasks if task.key in rows):
                tally.add(task, *rows[task.key])
            in_a_row = in_a_row + len(rows) if all(error for error, _ in rows.values()) else 0
            if stopped or in_a_row >= _OUTAGE:
                break

    paper = paper_names(snapshot)
    entries = [_entry(task, attempt, paper(task.document.doc), settings.reader.model) for task, attempt in tally.kept]
    if entries:
        sets.draft(entries, corpus.uri, settings.questions.eval_share)
    found = Counter(entry.modality for entry in entries)
    return {
        "out": sets.uri,
        "questions": len(entries),
        "splits": Counter(entry.split for entry in sets.entries() if entry.review != "rejected") if entries else {},
        "by_modality": {
            name: {"wanted": count, "tried": tally.tried[name], "kept": found[name]}
            for name, count in tally.wanted.items()
        },
        "tried": tally.tried.total(),
        "malformed": tally.malformed,
        "outages": tally.outages,
        "funnel": tally.funnel(),
        "graded_by": graded_by(settings.judge.model, settings.judge.votes),
        "stopped": stopped,
        "tokens": {"used": tally.tokens, "projected": tally.tokens * settings.questions.count // max(1, len(entries))},
    }


def _entry(task: Task, attempt: Attempt, paper: str, model: str) -> Entry:
    document, candidate = task.document, task.candidate
    return Entry(
        id=f"q{digest(document.content, candidate.page, candidate.box)[:12]}",
        question=attempt.question,
        answer=attempt.answer,
        doc=document.doc,
        pages=(candidate.page,),
        modality=candidate.modality,
        region=candidate.box,
        model=model,
        paper=paper,
        content=document.content,
    )
