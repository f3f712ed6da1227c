"""Commands that fill a corpus from arXiv, or from the paper's released data."""

from pathlib import Path
from typing import Annotated

import typer

from drpixel.cli.corpus import finish_ingest
from drpixel.cli.options import CorpusOptions, JsonOption, command
from drpixel.cli.printing import err, progress_bar
from drpixel.errors import UsageError, first_line

app = typer.Typer()


@command(app)
def arxiv(
    given: CorpusOptions,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="arXiv ids or links.")] = None,
    ids_file: Annotated[Path | None, typer.Option("--ids", metavar="FILE", help="A text file of ids.")] = None,
    category: Annotated[list[str] | None, typer.Option(help="Harvest and follow this, such as cs.IR.")] = None,
    since: Annotated[str, typer.Option(metavar="DATE", help="Reach back this far. At first: a week.")] = "",
    limit: Annotated[int | None, typer.Option(metavar="N", help="Download at most N papers in this run.")] = None,
    unfollow: Annotated[list[str] | None, typer.Option(metavar="CATEGORY", help="Stop following this.")] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Fetch broken PDFs again.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Fetch and ingest what is new on arXiv since the last run."""
    from drpixel import api
    from drpixel.corpus.records import IngestReport
    from drpixel.ingestion.arxiv import harvest

    names = [*(ids or ()), *(_read_ids(ids_file) if ids_file else ())]
    if unfollow:
        if names or category or since:
            raise UsageError("--unfollow fetches nothing; give it in a run of its own.")
        harvest.unfollow(given.open()[0], unfollow)
        err.print("No longer followed; the papers stay.")
        finish_ingest(IngestReport(), as_json)
    with progress_bar("papers") as progress:
        report = harvest.harvest(
            *api.open_to_build(**vars(given)),
            ids=names,
            categories=category or (),
            since=since,
            limit=limit,
            retry_failed=retry_failed,
            on_progress=progress,
        )
    finish_ingest(report, as_json)


def _read_ids(path: Path) -> list[str]:
    from drpixel.ingestion.arxiv.metadata import ids_in

    try:
        names = ids_in(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise UsageError(f"{path} cannot be read as UTF-8 text: {first_line(error)}.") from None
    if not names:
        raise UsageError(f"{path} holds no ids.")
    return names


@command(app, "import")
def import_(
    given: CorpusOptions,
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A folder or s3:// URI with index/ and corpus/.")],
    restore: Annotated[bool, typer.Option("--restore", help="Bring back documents that were removed.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Import the paper's released page index and images, without embedding anything."""
    from drpixel.corpus.store import Corpus
    from drpixel.ingestion.released.importer import import_release, import_settings

    store = Corpus(given.corpus)
    settings = import_settings(store, given.config or (), given.overrides or ())
    with progress_bar("pages", in_logs=False) as progress:
        report = import_release(store, folder, settings, restore=restore, on_progress=progress)
    finish_ingest(report, as_json)
