"""Commands that build, inspect and search a corpus."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from drpixel.cli.options import CorpusOptions, DocOption, JsonOption, command
from drpixel.cli.printing import err, out, plain, print_json, progress_bar

if TYPE_CHECKING:
    from drpixel.corpus.records import IngestReport

app = typer.Typer()

_MAX_LISTED = 50  # documents that `status` prints


def print_ingest(report: IngestReport, console: Console = err) -> None:
    console.print(
        f"{report.added} added, {report.updated} updated, {report.unchanged} unchanged, {report.removed} removed, "
        f"{len(report.failed)} failed; {report.pages} pages stored."
    )
    for failure in report.failed:
        console.print(plain(f"Failed: {failure.source}: {failure.reason}."), style="yellow")


def finish_ingest(report: IngestReport, as_json: bool) -> None:
    if as_json:
        print_json(report)
    print_ingest(report, err if as_json else out)
    raise typer.Exit(3 if report.failed else 0)


@command(app)
def ingest(
    given: CorpusOptions,
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Files, folders, globs, s3:// URIs.")],
    prune: Annotated[bool, typer.Option("--prune", help="Drop documents that are gone from these sources.")] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try broken files again.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Add new and changed PDFs and scans to the corpus."""
    from drpixel import api

    with progress_bar("pages") as progress:
        report = api.ingest(sources, prune=prune, retry_failed=retry_failed, on_progress=progress, **vars(given))
    finish_ingest(report, as_json)


@command(app)
def search(
    given: CorpusOptions,
    query: Annotated[str, typer.Argument(metavar="QUERY")] = "",
    k: Annotated[int, typer.Option("-k", help="How many pages.")] = 5,
    doc: DocOption = None,
    image: Annotated[Path | None, typer.Option(metavar="FILE", help="Find pages like this picture.")] = None,
    category: Annotated[list[str] | None, typer.Option(help="Only in this arXiv category.")] = None,
    author: Annotated[str, typer.Option(help="Only by an author whose name contains this.")] = "",
    title: Annotated[str, typer.Option(help="Only where the title contains this.")] = "",
    since: Annotated[str, typer.Option(metavar="DATE", help="Only from this date on.")] = "",
    until: Annotated[str, typer.Option(metavar="DATE", help="Only up to this date.")] = "",
    as_json: JsonOption = False,
) -> None:
    """Rank pages for a query."""
    from drpixel import api
    from drpixel.retrieval.hits import Filter

    within = Filter(tuple(doc or ()), tuple(category or ()), author, title, since, until)
    hits = api.search(query, k, image=image, within=within, **vars(given))
    if as_json:
        print_json(hits)
        return
    for hit in hits:
        out.print(plain(f"{hit.score:6.3f}  {hit.doc} p. {hit.page}  {hit.title}".rstrip()))
        out.print(plain(f"        {hit.source}"), style="dim")
    if not hits:
        err.print("No page matches.")


@command(app)
def status(given: CorpusOptions, as_json: JsonOption = False) -> None:
    """Show what the corpus holds, and what failed."""
    facts = given.open()[0].status()
    if as_json:
        print_json(facts)
        return
    out.print(plain(f"{facts['corpus']}: {facts['documents']} documents, {facts['pages']} pages"), style="bold")
    out.print(plain(f"Profile {facts['profile']}; embedder {facts['embedder'] or 'none (keywords only)'}."))
    if facts["reindexing"]:
        out.print(plain(f"A reindex to {facts['reindexing']} has not finished; the command that began it goes on."))
    shown = facts["contents"][:_MAX_LISTED]
    width = min(40, max((len(row["doc"]) for row in shown), default=0))
    for row in shown:
        out.print(plain(f"  {row['doc']:{width}} {row['pages']:5} pp.  {row['title'][:80]}".rstrip()))
    if facts["documents"] > _MAX_LISTED:
        out.print(f"  and {facts['documents'] - _MAX_LISTED} more, which --json lists")
    for row in facts["failed"]:
        out.print(plain(f"Failed: {row['source']}: {row['reason']}."), style="yellow")


@command(app)
def remove(
    given: CorpusOptions,
    docs: Annotated[list[str], typer.Argument(metavar="DOC...", help="Ids or sources.")],
    as_json: JsonOption = False,
) -> None:
    """Take documents out of the corpus. Their files stay."""
    from drpixel.ingestion.remove import remove

    removed = remove(given.open()[0], docs)
    print_json({"removed": removed}) if as_json else out.print(f"{removed} removed.")


@command(app)
def reindex(
    given: CorpusOptions,
    force: Annotated[bool, typer.Option("--force", help="Embed again even with the same embedder.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Tidy the corpus, and move it to the embedder that the settings name."""
    from drpixel.ingestion.reindex import reindex

    with progress_bar("pages") as progress:
        pages = reindex(*given.open(), force=force, on_progress=progress)
    print_json({"pages": pages}) if as_json else out.print(f"{pages} pages embedded; indexes are up to date.")
