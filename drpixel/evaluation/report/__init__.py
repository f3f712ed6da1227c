"""Writes a folder's results as Markdown, CSV and an HTML page."""

import base64
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from drpixel.evaluation.report.arms import arms_by_benchmark
from drpixel.evaluation.report.bootstrap import RESAMPLES
from drpixel.evaluation.report.episode_viewer import FOLDER, SHARD, write_episodes
from drpixel.evaluation.report.spreadsheets import as_csv, difference_rows, episode_rows, metric_rows
from drpixel.evaluation.report.tables import as_markdown, tables_of
from drpixel.evaluation.results_folder import Results
from drpixel.evaluation.scores import Scored

_PREFACE = (
    f"Shares are in percent. In brackets are 95% intervals from {RESAMPLES:,} bootstrap resamples of the questions."
)
_TEMPLATES = Environment(loader=PackageLoader("drpixel.evaluation"), undefined=StrictUndefined, autoescape=True)


def write_report(results: Results, scored: Sequence[Scored], *, pages: bool = True) -> str:
    """Writes the report's files to the results folder, and returns its tables as Markdown."""
    from drpixel.evaluation.report.plots import plots_of

    benchmarks = arms_by_benchmark(scored)
    sections, text, figures = [], [_PREFACE], list[str]()
    for benchmark, arms in benchmarks.items():
        tables, plots = tables_of(arms), {}
        text += [f"## {as_markdown(benchmark)}", *(table.markdown() for table in tables)]
        for title, svg in plots_of(arms):
            results.write(name := f"{FOLDER}/plot-{len(figures)}.svg", svg)
            figures.append(f"![{title}]({name})")
            text.append(figures[-1])
            plots[title] = base64.b64encode(svg).decode()
        sections.append({"name": benchmark, "tables": tables, "plots": plots})
    results.write("report.md", "\n\n".join(["# Results", *text]) + "\n")
    results.write("report.csv", as_csv(list(metric_rows(benchmarks))))
    results.write("differences.csv", as_csv(list(difference_rows(benchmarks))))
    results.write("episodes.csv", as_csv(list(episode_rows(scored))))
    write_episodes(results, scored, pages=pages)
    names = {id(one): f"{title}: {arm.name}" for title, arms in benchmarks.items() for arm in arms for one in arm.runs}
    runs = [f"{names[id(one)]}, seed {one.run.labels['seed']}" for one in scored]
    template = _TEMPLATES.get_template("report.html")
    page = template.render(preface=_PREFACE, sections=sections, runs=runs, folder=FOLDER, shard=SHARD)
    results.write("report.html", page)
    return "\n\n".join(part for part in text if part not in figures)
