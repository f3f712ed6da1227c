"""Commands that build, inspect and search a corpus."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from drpixel.cli.options import CorpusOptions, DocOption, JsonOption, command
from drpixel.cli.printing import err, out, plain, print_json, progress_bar
from drpixel.corpus.records import Failure, IngestReport
from drpixel.errors import UsageError

app = typer.Typer()

_MAX_LISTED = 50  # rows that `status` prints


def print_ingest(report: IngestReport, console: Console = err) -> None:
    console.print(
        f"{report.added} added, {report.updated} updated, {report.unchanged} unchanged, {report.removed} removed, "
        f"{len(report.failed)} failed; {report.pages} pages stored."
    )
    if report.skipped:
        console.print(f"{report.skipped} skipped, as they were removed; `drpixel status --removed` lists them.")
    _print_failures(report.failed, console)


def _print_failures(failures: Iterable[Failure], console: Console) -> None:
    for failure in failures:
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

    with progress_bar("pages", in_logs=False) as progress:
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
def status(
    given: CorpusOptions,
    failed: Annotated[bool, typer.Option("--failed", help="List only the failures.")] = False,
    removed: Annotated[bool, typer.Option("--removed", help="List only what was removed.")] = False,
    limit: Annotated[int | None, typer.Option(metavar="N", help="List N rows. Default: 50; with --json, all.")] = None,
    offset: Annotated[int, typer.Option(metavar="N", help="Leave out the first N rows.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Show what the corpus holds, and what failed."""
    if failed and removed:
        raise UsageError("Give --failed or --removed, not both.")
    limit = _MAX_LISTED if limit is None and not as_json else limit
    facts = given.open()[0].status(limit, offset, "failed" if failed else "removed" if removed else None)
    if as_json:
        print_json(facts)
        return

    def print_rest(name: str, total: int) -> None:
        if (end := offset + len(facts[name])) < total:
            out.print(f"  and {total - end} more, which --offset {end} lists")

    if not failed and not removed:
        _print_contents(facts)
        print_rest("contents", facts["documents"])
    if removed:
        for row in facts["removed"]:
            out.print(plain(f"Removed: {row['doc']}: {row['source']}"))
        print_rest("removed", facts["removed_count"])
    else:
        _print_failures((Failure(**row) for row in facts["failed"]), out)
        print_rest("failed", facts["failed_count"])


def _print_contents(facts: dict[str, Any]) -> None:
    out.print(plain(f"{facts['corpus']}: {facts['documents']} documents, {facts['pages']} pages"), style="bold")
    out.print(plain(f"Profile {facts['profile']}; embedder {facts['embedder'] or 'none (keywords only)'}."))
    if facts["reindexing"]:
        out.print(plain(f"A reindex to {facts['reindexing']} has not finished; the command that began it goes on."))
    if facts["removed_count"]:
        out.print(f"{facts['removed_count']} removed, which --removed lists.")
    width = min(40, max((len(row["doc"]) for row in facts["contents"]), default=0))
    for row in facts["contents"]:
        out.print(plain(f"  {row['doc']:{width}} {row['pages']:5} pp.  {row['title'][:80]}".rstrip()))


@command(app)
def remove(
    given: CorpusOptions,
    docs: Annotated[list[str] | None, typer.Argument(metavar="DOC...", help="Ids or sources.")] = None,
    erase: Annotated[bool, typer.Option("--erase", help="Delete now the bytes of all that was ever removed.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Take documents out of the corpus, and keep them out. Their files stay."""
    from drpixel.ingestion.remove import remove

    removed = remove(given.open()[0], docs or (), erase=erase)
    done = "; all that was ever removed is erased" if erase else ""
    print_json({"removed": removed}) if as_json else out.print(f"{removed} removed{done}.")


@command(app)
def move(
    given: CorpusOptions,
    old: Annotated[str, typer.Argument(metavar="OLD", help="The folder, file or s3:// URI where the sources were.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Where they are now.")],
    as_json: JsonOption = False,
) -> None:
    """Tell the corpus that its source files have moved. Nothing is rendered again."""
    from drpixel.ingestion.move import move

    report = move(given.open()[0], old, new)
    print_json(report) if as_json else out.print(f"{report.moved} moved, {len(report.failed)} failed.")
    _print_failures(report.failed, err if as_json else out)
    raise typer.Exit(3 if report.failed else 0)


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
