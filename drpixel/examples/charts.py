"""Draws the example papers' charts as PNG images, so that nothing in them reaches the text layer."""

import io
from typing import Any

from matplotlib.figure import Figure

_COLOURS = ["#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee"]


def draw_chart(chart: dict[str, Any]) -> bytes:
    figure = Figure(figsize=(5.4, 3.2), dpi=220, layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    names, values = list(chart["values"]), list(chart["values"].values())
    match chart["kind"]:
        case "bar":
            axes.bar_label(axes.bar(names, values, 0.6, color=_COLOURS), padding=2)
            axes.set_ylabel(chart["unit"])
        case "barh":
            axes.bar_label(axes.barh(names, values, 0.6, color=_COLOURS), padding=3)
            axes.set_xlabel(chart["unit"])
            axes.invert_yaxis()
        case "line":
            for name, series, colour in zip(names, values, _COLOURS, strict=False):
                axes.plot(chart["at"], series, "o-", label=name, color=colour)
            axes.set(xlabel=chart["across"], ylabel=chart["unit"])
            axes.legend(frameon=False)
        case "pie":
            axes.pie(values, labels=names, autopct="%.0f%%", colors=_COLOURS, wedgeprops={"alpha": 0.7})
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
