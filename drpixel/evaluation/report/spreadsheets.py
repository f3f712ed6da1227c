"""The report as CSV."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from drpixel.evaluation.report.arms import Arm
from drpixel.evaluation.report.tables import paired
from drpixel.evaluation.scores import Scored

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")


def metric_rows(benchmarks: Mapping[str, Sequence[Arm]]) -> Iterator[dict[str, Any]]:
    for benchmark, arms in benchmarks.items():
        for arm in arms:
            common = {"benchmark": benchmark, **arm.labels, "graded_by": arm.runs[0].graded_by}
            for group in arm.groups:
                for metric in arm.metrics:
                    if found := arm.estimate(metric, group):
                        yield common | {"modality": group, "metric": metric, **asdict(found)}


def difference_rows(benchmarks: Mapping[str, Sequence[Arm]]) -> Iterator[dict[str, Any]]:
    for benchmark, arms in benchmarks.items():
        for first, second, values in paired(arms):
            common = {"benchmark": benchmark, "first": first.name, "second": second.name}
            for (metric, group), found in values.items():
                if found:
                    yield common | {"modality": group, "metric": metric, **asdict(found)}


def episode_rows(scored: Sequence[Scored]) -> Iterator[dict[str, Any]]:
    for one in scored:
        for outcome in one.outcomes:
            question = outcome.question
            yield {
                **one.run.labels,
                "id": question.id,
                "modality": question.modality,
                "question": question.question,
                "gold": question.answer,
                "answer": outcome.answer,
                "status": outcome.status,
                "error": outcome.error,
                "graded_by": one.graded_by,
                **{name: value / weight for name, (value, weight) in outcome.measures.items()},
            }


def as_csv(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """Encodes rows as CSV with a byte order mark, without which Excel misreads UTF-8."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.writer(file := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_safe_cell, names))
    writer.writerows([_safe_cell(row.get(name)) for name in names] for row in rows)
    return file.getvalue().encode("utf-8-sig")


def _safe_cell(value: Any) -> Any:
    """Escapes text that a spreadsheet would run as a formula, also after a semicolon, and rounds floats."""
    if isinstance(value, str):
        return re.sub(r"(?<=[;\t\n\r])(?=\s*[=+@]|\s*-\D)", "'", f"'{value}" if _FORMULA.match(value) else value)
    return round(value, 6) if isinstance(value, float) else value
