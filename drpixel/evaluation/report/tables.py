"""The report's tables, as cells of text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from drpixel.evaluation.report.arms import Arm, main_metric, pairs
from drpixel.evaluation.report.bootstrap import Estimate, difference

_HEADINGS = {
    "accuracy": "Acc",
    "searches": "Tool/q",
    "page_hit": "PgHit",
    "doc_hit": "DocHit",
    "accuracy_given_page": "Acc|Pg",
    "figure_page_hit": "PgHit by figure",
    "accuracy_gold_last": "Acc, gold page last",
    "accuracy_gold_earlier": "Acc, gold page earlier",
    "budget_exhausted": "Budget used up",
    "repeated_queries": "Repeated queries",
    "input_tokens": "Tokens in",
    "output_tokens": "Tokens out",
    "context_tokens": "Final context",
    "seconds": "Seconds",
    "recall@1": "Recall@1",
    "recall@5": "Recall@5",
    "recall@20": "Recall@20",
    "ndcg@10": "nDCG@10",
}
_MAIN = ("accuracy", "searches", "page_hit", "doc_hit", "accuracy_given_page")
_RETRIEVAL = ("recall@1", "recall@5", "recall@20", "ndcg@10")
_BEHAVIOUR = ("figure_page_hit", "accuracy_gold_last", "accuracy_gold_earlier", "budget_exhausted", "repeated_queries")
_COST = ("input_tokens", "output_tokens", "context_tokens", "seconds")


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    def markdown(self) -> str:
        rows = [list(map(as_markdown, self.header)), ["---"] + ["---:"] * (len(self.header) - 1)]
        rows += [list(map(as_markdown, row)) for row in self.rows]
        lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return f"### {self.title}\n\n{lines}\n\n{as_markdown(self.note)}".strip()


def as_markdown(text: str) -> str:
    return re.sub(r"([\\`*|<>&]|(?<![^\W_])_|\](?=\())", r"\\\1", " ".join(text.split()))


def tables_of(arms: Sequence[Arm]) -> list[Table]:
    """Builds one benchmark's tables, leaving out empty columns and empty tables."""
    groups = list(dict.fromkeys(group for arm in arms for group in arm.groups if group != "all"))
    main = main_metric(arms)
    found = [
        _table("Answers", arms, _columns(_MAIN), "; ".join(_gradings(arms))),
        _table(f"{_HEADINGS[main]} by evidence type", arms, {group: (main, group) for group in groups}),
        _table("Retrieval", arms, _columns(_RETRIEVAL), "One search, with the question as its query."),
        _differences(arms),
        _table("Behaviour", arms, _columns(_BEHAVIOUR)),
        _table("Cost of a question", arms, _columns(_COST)),
        _counts(arms),
    ]
    return [table for table in found if table.rows and len(table.header) > 1]


def _columns(metrics: Sequence[str]) -> dict[str, tuple[str, str]]:
    return {_HEADINGS[metric]: (metric, "all") for metric in metrics}


def _table(title: str, arms: Sequence[Arm], columns: Mapping[str, tuple[str, str]], note: str = "") -> Table:
    kept = {heading: column for heading, column in columns.items() if any(arm.estimate(*column) for arm in arms)}
    rows = [[arm.name, *(_cell(arm.estimate(*column), column[0]) for column in kept.values())] for arm in arms]
    return Table(title, ["", *kept], [row for row in rows if any(row[1:])], note)


def paired(arms: Sequence[Arm]) -> Iterator[tuple[Arm, Arm, dict[tuple[str, str], Estimate | None]]]:
    """The differences of each pair, by metric and group."""
    main = main_metric(arms)
    columns = [(main, "all"), (main, "visual"), ("searches", "all"), ("input_tokens", "all"), ("ndcg@10", "all")]
    for first, second in pairs(arms):
        found = [
            difference(first.groups.get(group, ()), second.groups.get(group, ()), metric) for metric, group in columns
        ]
        yield first, second, dict(zip(columns, found, strict=True))


def _differences(arms: Sequence[Arm]) -> Table:
    found = list(paired(arms))
    columns = list(dict.fromkeys(column for *_, values in found for column, value in values.items() if value))
    header = ["", *(_HEADINGS[metric] + ("" if group == "all" else f", {group}") for metric, group in columns)]
    rows = [
        [f"{first.name} − {second.name}", *(_cell(values[column], column[0], "+") for column in columns)]
        for first, second, values in found
    ]
    note = "On the questions that both have."
    return Table("Paired differences", header, [row for row in rows if any(row[1:])], note)


def _counts(arms: Sequence[Arm]) -> Table:
    rows = []
    for arm in arms:
        outcomes, runs = arm.groups["all"], [scored.run for scored in arm.runs]
        failed = sum(bool(outcome.error) for outcome in outcomes)
        waiting = sum(len(run.keys) for run in runs) - len(outcomes)
        counts = (len(runs[0].questions), len(runs), failed, waiting, len({item.id for item in runs[0].missing}))
        rows.append([arm.name, *map(str, counts), arm.labels["model"], runs[0].corpus_version])
    header = ["", "Questions", "Seeds", "Failed", "Not yet run", "Gold missing", "Model", "Corpus version"]
    note = "An episode that met an outage, or whose every vote failed, is in no denominator."
    return Table("Runs", header, rows, note)


def _gradings(arms: Sequence[Arm]) -> list[str]:
    ways: dict[str, list[str]] = {}
    for arm in arms:
        for way in dict.fromkeys(scored.graded_by for scored in arm.runs if scored.graded_by):
            ways.setdefault(f"Graded by {way}", []).append(arm.name)
    return [f"{way}." if len(ways) == 1 else f"{way}: {' and '.join(names)}" for way, names in ways.items()]


def _cell(estimate: Estimate | None, metric: str, sign: str = "") -> str:
    if estimate is None:
        return ""
    scale = 1 if metric.endswith("tokens") or metric in ("searches", "seconds") else 100
    form = ",.0f" if metric.endswith("tokens") else ".1f"
    value, low, high = (f"{number * scale:{sign}z{form}}" for number in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})" if low != high else value  # where all agree, resampling shows nothing
