"""Commands that run benchmarks, grade the answers and write reports."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from drpixel.cli.options import (
    CorpusOptions,
    JsonOption,
    LimitOption,
    ModelOptions,
    OutOption,
    SettingsOptions,
    command,
)
from drpixel.cli.printing import RETRIED, err, list_reasons, out, plain, print_json, print_tokens, progress_bar

if TYPE_CHECKING:
    from drpixel.evaluation.scores import Scored

app = typer.Typer()

_SOURCE = "A question file, a benchmark's folder, or its name on Hugging Face."
FolderArgument = Annotated[str, typer.Argument(metavar="DIR", help="What --out named.")]
RetrievalOption = Annotated[bool, typer.Option("--retrieval-only", help="Measure search alone, with no reader.")]
SkipOption = Annotated[
    bool, typer.Option("--skip-missing", help="Leave out the questions whose gold evidence the corpus lacks.")
]
PagesOption = Annotated[bool, typer.Option("--pages/--no-pages", help="Copy the episodes' pages into the report.")]


@command(app, "eval")
def evaluate(
    chat: ModelOptions,
    given: CorpusOptions,
    questions: Annotated[str, typer.Argument(metavar="QUESTIONS", help=_SOURCE)],
    folder: OutOption,
    setting: Annotated[
        str | None, typer.Option(help="page (default), text, text+figure, oracle or closed-book.")
    ] = None,
    retrieval_only: RetrievalOption = False,
    limit: LimitOption = None,
    skip_missing: SkipOption = False,
    as_json: JsonOption = False,
) -> None:
    """Answer a benchmark's questions and grade the answers."""
    from drpixel.evaluation import workflows
    from drpixel.evaluation.planning import Request

    overrides = (chat.over(given).overrides or []) + ([f"eval.setting={setting}"] if setting else [])
    request = Request(questions, given.corpus, given.config or (), overrides, retrieval_only)
    scored = workflows.evaluate(request, folder, limit=limit, skip_missing=skip_missing, bars=progress_bar)
    print_json(scored.summary()) if as_json else _print_summary(scored.summary())
    _finish([scored])


@command(app)
def sweep(
    chat: ModelOptions,
    given: CorpusOptions,
    grid: Annotated[str, typer.Argument(metavar="GRID", help="A YAML file, or the name of a built-in grid.")],
    folder: OutOption,
    questions: Annotated[str, typer.Option("--questions", metavar="QUESTIONS", help=_SOURCE)] = "",
    retrieval_only: RetrievalOption = False,
    limit: LimitOption = None,
    skip_missing: SkipOption = False,
    pages: PagesOption = True,
    as_json: JsonOption = False,
) -> None:
    """Run a grid of evaluations as one job, and write its report."""
    from drpixel.evaluation import workflows
    from drpixel.evaluation.planning import Request

    request = Request(questions, given.corpus, given.config or (), chat.over(given).overrides or (), retrieval_only)
    scored = workflows.sweep(grid, folder, request, limit=limit, skip_missing=skip_missing, bars=progress_bar)
    _report(folder, scored, pages, as_json)
    _finish(scored)


@command(app)
def grade(
    chat: ModelOptions,
    given: SettingsOptions,
    folder: FolderArgument,
    pages: PagesOption = True,
    as_json: JsonOption = False,
) -> None:
    """Grade stored answers again with the judge that --model or the settings name, and write the report."""
    from drpixel.evaluation.workflows import regrade

    scored = regrade(folder, chat.over(given, "judge").load(), progress_bar)
    _report(folder, scored, pages, as_json)
    _finish(scored)


@app.command()
def report(folder: FolderArgument, pages: PagesOption = True, as_json: JsonOption = False) -> None:
    """Write tables, plots and an episode viewer for the runs in a folder, finished or not."""
    from drpixel.evaluation.results_folder import Results
    from drpixel.evaluation.scores import score

    results = Results(folder)
    _report(folder, score(results, results.runs()), pages, as_json)


@command(app)
def baselines(given: CorpusOptions, as_json: JsonOption = False) -> None:
    """Build or update the corpus's text chunks and figures. `eval` does this when it needs them."""
    from drpixel.index.chunks import build_units

    with progress_bar("done") as progress:
        counts = build_units(*given.open(), on_progress=progress)
    chunks, figures = counts["text"], counts["figure"]
    print_json({"chunks": chunks, "figures": figures}) if as_json else out.print(f"{chunks} chunks, {figures} figures.")


@command(app)
def unpack(
    benchmark: Annotated[str, typer.Argument(metavar="BENCHMARK", help="Its folder or its name on Hugging Face.")],
    folder: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where the PDFs go.")],
    as_json: JsonOption = False,
) -> None:
    """Turn a benchmark's page images into PDFs, ready for `ingest`."""
    from drpixel.evaluation.benchmarks.images_to_pdfs import unpack

    count = len(unpack(benchmark, folder))
    print_json({"documents": count}) if as_json else out.print(plain(f"{count} documents are in {folder}."))


def _report(folder: str, scored: list[Scored], pages: bool, as_json: bool) -> None:
    from drpixel.evaluation.report import write_report
    from drpixel.evaluation.results_folder import Results

    tables = write_report(results := Results(folder), scored, pages=pages)
    page = f"{results.uri}/report.html"
    print_json({"runs": [one.summary() for one in scored], "report": page}) if as_json else out.print(plain(tables))
    err.print(plain(f"The report is in {page}."), style="dim")


def _print_summary(summary: dict[str, Any]) -> None:
    groups = {"all": {"questions": summary["finished"], **summary["metrics"]}, **summary["by_modality"]}
    out.print(plain(f"{'':22}" + "".join(f" {name:>9}" for name in groups)), style="bold")
    for metric in groups["all"]:
        form = ",.0f" if metric.endswith(("tokens", "questions")) else ".3f"
        cells = (format(values[metric], form) if metric in values else "" for values in groups.values())
        out.print(f"{metric:22}" + "".join(f" {cell:>9}" for cell in cells))
    if summary["graded_by"]:
        out.print(plain(f"Graded by {summary['graded_by']}."))


def _finish(scored: list[Scored]) -> None:
    summaries = [one.summary() for one in scored]
    used, projected = (sum(summary["tokens"][name] for summary in summaries) for name in ("used", "projected"))
    print_tokens("reader", used, projected)
    failed = [failure for summary in summaries for failure in summary["failed"]]
    list_reasons(RETRIED, failed)
    if not any(summary["finished"] for summary in summaries):
        raise typer.Exit(1)
    raise typer.Exit(3 if failed or any(summary["missing"] for summary in summaries) else 0)
