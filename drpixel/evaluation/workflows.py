"""`eval`, `sweep` and `grade` as functions. Called again, each does only what is missing."""

import json
import logging
from collections import Counter
from collections.abc import Sequence

from drpixel.api import Location
from drpixel.config import Settings
from drpixel.evaluation.gold_documents import NotApplicable
from drpixel.evaluation.job import cases_of, execute, judge_cases
from drpixel.evaluation.planning import Planner, Request, place_of
from drpixel.evaluation.results_folder import Results
from drpixel.evaluation.run_record import Plan, with_judge
from drpixel.evaluation.scores import Scored, score
from drpixel.evaluation.sweep_grid import read_grid
from drpixel.runtime.job import Bars, Job, no_bars

log = logging.getLogger(__name__)


def evaluate(
    request: Request, out: Location, *, limit: int | None = None, skip_missing: bool = False, bars: Bars = no_bars
) -> Scored:
    [scored] = _complete([Planner(limit=limit, skip_missing=skip_missing).plan(request)], Results(out), bars)
    return scored


def sweep(
    grid: str,
    out: Location,
    given: Request,
    *,
    limit: int | None = None,
    skip_missing: bool = False,
    bars: Bars = no_bars,
) -> list[Scored]:
    """Runs and scores every run of a grid. All are checked before the first one starts."""
    planner = Planner(limit=limit, skip_missing=skip_missing, group=place_of(grid))
    plans, reasons = [], []
    for request in read_grid(grid, given):
        try:
            plans.append(planner.plan(request))
        except NotApplicable as error:
            reasons.append(error)
    if not plans:
        raise reasons[0]
    for reason, count in Counter(map(str, reasons)).items():
        log.warning("Left out %d of the grid's runs. %s", count, reason)
    log.info("%d runs, %d episodes.", len(plans), len({key for plan in plans for key in plan.run.keys}))
    return _complete(plans, Results(out), bars)


def regrade(out: Location, settings: Settings, bars: Bars = no_bars) -> list[Scored]:
    """Grades the stored answers with the judge of `settings`. Needs neither the corpus nor the reader."""
    results = Results(out)
    runs = [with_judge(run, settings.judge) for run in results.runs()]
    if settings.judge.model:
        with Job([settings.limits], bars) as job:
            judge_cases(job, results, cases_of(results, runs), settings.judge)
    results.record(runs)
    return _summarised(results, score(results, runs))


def _complete(plans: Sequence[Plan], results: Results, bars: Bars) -> list[Scored]:
    for item in dict.fromkeys(item for plan in plans for item in plan.run.missing):
        log.warning("Left out question %s: its document is %s, and %s.", item.id, item.doc, item.reason)
    answering = [plan.run for plan in plans if not plan.run.retrieval_only]
    for name in {run.labels["benchmark"] for run in answering if not any(one.has_gold for one in run.questions)}:
        log.warning("%s has no gold answers, so there will be no accuracy.", name)
    execute(plans, results, bars)
    return _summarised(results, score(results, [plan.run for plan in plans]))


def _summarised(results: Results, scored: list[Scored]) -> list[Scored]:
    results.write("summary.json", json.dumps([one.summary() for one in scored], indent=1))
    return scored
