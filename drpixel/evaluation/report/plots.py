"""The report's plots. Each is drawn only if the runs vary what it shows."""

import io
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator, PercentFormatter

from drpixel.evaluation.episode_metrics import stopping
from drpixel.evaluation.report.arms import Arm, main_metric, name_among
from drpixel.evaluation.report.bootstrap import Estimate
from drpixel.evaluation.scores import search_counts

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555", "#882255")  # colour-blind safe
_MARKERS, _HATCHES = "osD^v", ("", "//", "..", "xx", "\\\\")
_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e5e5e5",
    "text.parse_math": False,  # a label is the user's text
    "svg.hashsalt": "drpixel",
}


def plots_of(arms: Sequence[Arm]) -> Iterator[tuple[str, bytes]]:
    """Yields the title and the SVG of each plot that has data."""
    name = (metric := main_metric(arms)).capitalize()
    drawings: dict[str, Callable[[Any, Sequence[Arm], str], None]] = {
        f"{name} by evidence type": _by_evidence,
        f"{name} against tokens": _against_tokens,
        f"{name} against corpus size": _against_corpus_size,
        "Chance of stopping after each search": _stopping,
    }
    for title, draw in drawings.items():
        with matplotlib.rc_context(_STYLE):
            figure = Figure(figsize=(6, 3.4))
            draw(axes := figure.subplots(), arms, metric)
            if not axes.has_data():
                continue
            axes.set_title(title, loc="left", fontweight="bold")
            axes.set_ylim(0, 1.03)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            columns = 3 if max(len(arm.name) for arm in arms) < 20 else 1
            axes.legend(loc="upper left", bbox_to_anchor=(0, -0.2), ncols=columns, frameon=False)
            figure.savefig(file := io.BytesIO(), format="svg", bbox_inches="tight", metadata={"Date": None})
        yield title, file.getvalue()


def _style(number: int) -> dict[str, Any]:
    return {"color": _COLOURS[number % len(_COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def _error_bars(estimates: Sequence[Estimate]) -> dict[str, Any]:
    below = [max(0, one.value - one.low) for one in estimates]
    above = [max(0, one.high - one.value) for one in estimates]
    return {"y": [one.value for one in estimates], "yerr": [below, above], "elinewidth": 1, "capsize": 2}


def _by_evidence(axes: Any, arms: Sequence[Arm], metric: str) -> None:
    groups = list(dict.fromkeys(group for arm in arms for group in arm.groups if arm.estimate(metric, group)))
    width = 0.8 / len(arms)
    for number, arm in enumerate(arms):
        offset = (number + 0.5) * width - 0.4
        if found := {place + offset: one for place, group in enumerate(groups) if (one := arm.estimate(metric, group))}:
            bars, hatch = _error_bars(list(found.values())), _HATCHES[number // len(_COLOURS) % len(_HATCHES)]
            axes.bar(list(found), bars["y"], 0.9 * width, color=_style(number)["color"], hatch=hatch, label=arm.name)
            axes.errorbar(list(found), **bars, fmt="none", ecolor="#333")
    sizes = [max(one.questions for arm in arms if (one := arm.estimate(metric, group))) for group in groups]
    axes.set_xticks(range(len(groups)), [f"{group}\n({size})" for group, size in zip(groups, sizes, strict=True)])


def _against_tokens(axes: Any, arms: Sequence[Arm], metric: str) -> None:
    for number, arm in enumerate(arms):
        if (score := arm.estimate(metric)) and (tokens := arm.estimate("input_tokens")) and tokens.value:
            axes.errorbar([tokens.value], **_error_bars([score]), **_style(number), linestyle="none", label=arm.name)
    axes.set_xlim(0, 1.05 * axes.get_xlim()[1])
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("Input tokens a question, over all requests")


def _against_corpus_size(axes: Any, arms: Sequence[Arm], metric: str) -> None:
    lines: dict[str, dict[int, Estimate]] = defaultdict(dict)
    for arm in arms:
        if (score := arm.estimate(metric)) and (size := arm.runs[0].run.documents):
            rest = {name: value for name, value in arm.labels.items() if name != "corpus_size"}
            lines[name_among(rest, arms)][size] = score
    lines = {name: dict(sorted(points.items())) for name, points in lines.items() if len(points) > 1}
    for number, (name, points) in enumerate(lines.items()):
        apart = math.exp(0.02 * (number - (len(lines) - 1) / 2))  # so that intervals do not hide each other
        places = [size * apart for size in points]
        axes.errorbar(places, **_error_bars(list(points.values())), **_style(number), label=name)
    sizes = sorted({size for points in lines.values() for size in points})
    axes.set_xscale("log")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("Documents searched")


def _stopping(axes: Any, arms: Sequence[Arm], metric: str) -> None:
    for number, arm in enumerate(arms):
        if chances := stopping(search_counts(arm.groups["all"])):
            axes.plot(list(chances), list(chances.values()), **_style(number), markersize=4, label=arm.name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel("Searches made")
