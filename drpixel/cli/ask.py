"""Commands that ask a question (`ask`) and check the setup (`doctor`)."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from drpixel.cli.corpus import print_ingest
from drpixel.cli.options import CorpusOptions, DocOption, JsonOption, ModelOptions, command
from drpixel.cli.printing import err, out, plain, print_json, progress_bar

if TYPE_CHECKING:
    from drpixel.corpus.records import Failure, IngestReport

app = typer.Typer()


@command(app)
def ask(
    chat: ModelOptions,
    given: CorpusOptions,
    question: Annotated[str, typer.Argument(metavar="QUESTION")],
    pdfs: Annotated[list[str] | None, typer.Option(metavar="SOURCE", help="Ingest this first.")] = None,
    image: Annotated[Path | None, typer.Option(metavar="FILE", help="A picture that the question is about.")] = None,
    doc: DocOption = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Save a report with the cited pages.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Research a question, and answer it with the pages that show it."""
    from drpixel import api
    from drpixel.agent.summary import byline, outcome, summary
    from drpixel.cli.episode_display import EpisodeDisplay

    failed: list[Failure] = []

    def ingested(report: IngestReport) -> None:
        print_ingest(report)
        failed.extend(report.failed)

    with progress_bar("pages", in_logs=False) as progress, ExitStack() as stack:
        stack.callback((display := EpisodeDisplay()).end_line)
        options: dict[str, Any] = {"on_progress": progress, "on_ingest": ingested}
        options |= {"on_step": display.step, "on_delta": display.delta}
        episode = api.ask(question, pdfs=pdfs, image=image, doc=doc, html=html, **vars(chat.over(given)), **options)
    concluded = episode.status in ("answered", "not_found", "unsure")
    if as_json:
        print_json(summary(episode))
    elif concluded:
        err.print()
        out.print(plain(outcome(episode)), style="bold")
        for view in episode.citations:
            out.print(plain(f"  {view.doc}, page {view.page}  ({view.source})"))
            if paper := byline(episode, view):
                out.print(plain(f"    {paper}"), style="dim")
        for view in episode.closest:
            out.print(plain(f"  {view.doc}, page {view.page}  ({view.source})"))
            out.print(plain(f"    {view.text or '(This part of the page is a picture.)'}"), style="dim")
        if episode.claim and not episode.citations:
            err.print("The model cited no page for this answer.", style="yellow")
    if not concluded:
        err.print(plain(outcome(episode)), style="red")
    if html:
        err.print(plain(f"The report is in {html}."), style="dim")
    raise typer.Exit(1 if not concluded else 3 if failed else 0)


@command(app)
def doctor(chat: ModelOptions, given: CorpusOptions, as_json: JsonOption = False) -> None:
    """Check the corpus, the reader, and that the reader really sees images in a prompt of real size."""
    from drpixel.agent.doctor import examine

    checks = []
    for check in examine(*chat.over(given).open()):
        checks.append(check)
        line = f"{'ok' if check.ok else 'FAILED':7}{check.name}: {check.detail}"
        (err if as_json else out).print(plain(line), style=None if check.ok else "red")
    healthy = all(check.ok for check in checks)
    if as_json:
        print_json({"ok": healthy, "checks": checks})
    raise typer.Exit(0 if healthy else 1)
