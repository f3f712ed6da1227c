"""Runs one arXiv harvest: the papers that are named, what is new in each category, then what failed before."""

import difflib
import logging
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, date, datetime, timedelta

from drpixel.config import Settings
from drpixel.corpus.records import Failure, IngestReport
from drpixel.corpus.store import Corpus
from drpixel.corpus.upkeep import tidy_if_due
from drpixel.errors import UsageError
from drpixel.index import extend_indexes
from drpixel.ingestion.arxiv import client
from drpixel.ingestion.arxiv.connection import Connection, Outage, Unavailable, connect
from drpixel.ingestion.arxiv.downloader import Downloader
from drpixel.ingestion.arxiv.metadata import Paper, parse_id
from drpixel.ingestion.arxiv.stored_papers import StoredPapers
from drpixel.ingestion.ingest import ingest_files
from drpixel.runtime.cluster import cluster
from drpixel.runtime.pipeline import Progress

_FIRST_LOOKBACK = timedelta(days=7)  # how far back a category is first listed, unless the user says
_OVERLAP = timedelta(days=1)  # a record can appear some hours after the time that it is stamped with

log = logging.getLogger(__name__)


def harvest(
    corpus: Corpus,
    settings: Settings,
    *,
    ids: Sequence[str] = (),
    categories: Sequence[str] = (),
    since: str = "",
    limit: int | None = None,
    retry_failed: bool = False,
    on_progress: Progress | None = None,
) -> IngestReport:
    """Fetches papers by id or category; with neither, the categories of earlier runs. `limit` counts downloads."""
    stored, only_ids = StoredPapers(corpus), bool(ids) and not categories
    names = [name for entry in categories for name in entry.replace(",", " ").split()]
    since = since and _first_day(since)
    if limit is not None and limit < 1:
        raise UsageError(f"The limit must be 1 or more, not {limit}.")
    if since and only_ids:
        raise UsageError("--since applies to categories; name one with --category, or leave it out.")
    if not ids and not names and not (corpus.exists() and corpus.catalog().state.arxiv):
        raise UsageError("This corpus follows no arXiv category yet; name one, as in --category cs.IR, or some ids.")
    with ExitStack() as stack:
        arxiv = stack.enter_context(connect(settings.arxiv))
        sets = {} if only_ids else _sets(arxiv, names or list(stored.watermarks()))
        if not corpus.exists():
            stack.enter_context(cluster())  # to start it only once
        ingest_files(corpus, [], settings)  # creates the corpus, or refuses other settings, before any download
        stored.update_sources()
        starts = _follow(stored, sets, since)
        downloader = Downloader(corpus, settings, arxiv, stack, limit or math.inf)
        report = downloader.report
        whole = downloader.take(_looked_up(arxiv, _counted(dict.fromkeys(ids), on_progress), report.failed), named=True)
        for category, spec in sets.items():
            whole = whole and _catch_up(arxiv, stored, downloader, category, spec, starts[category], on_progress)
        if whole and not only_ids:
            whole = downloader.take(_retries(arxiv, stored, downloader.seen, retry_failed), named=True)
        if not whole:
            log.info("Stopped at the limit of %d downloads; the same command goes on from there.", limit)
    report.failed += [
        Failure(row.source, row.reason)
        for paper_id, row in stored.rows().items()
        if row.reason and (paper_id in downloader.seen or not only_ids)
    ]
    tidy_if_due(corpus, extend_indexes)
    return report


def unfollow(corpus: Corpus, categories: Sequence[str]) -> None:
    """Stops following these categories. Their papers stay."""
    stored = StoredPapers(corpus)
    followed = stored.watermarks()
    stored.mark({_known_category(name, followed, "This corpus follows"): None for name in categories})


def _first_day(since: str) -> str:
    try:
        day = date.fromisoformat(since + "-01-01"[len(since) - 4 :] if len(since) in (4, 7) else since)
    except ValueError:
        raise UsageError(f"{since!r} is not a date like 2024, 2024-05 or 2024-05-31.") from None
    if day > (today := datetime.now(UTC).date()):
        raise UsageError(f"--since {since} is in the future; at arXiv it is {today}.")
    return day.isoformat()


def _sets(arxiv: Connection, names: Sequence[str]) -> dict[str, str]:
    known = client.categories(arxiv) if names else {}
    return {category: known[category] for category in (_known_category(name, known, "arXiv has") for name in names)}


def _known_category(name: str, known: Iterable[str], owner: str) -> str:
    spellings = {category.lower(): category for category in known}
    if name.lower() not in spellings:
        near = difflib.get_close_matches(name.lower(), spellings, n=1)
        raise UsageError(f"{owner} no category {name!r}" + (f"; did you mean {spellings[near[0]]}?" if near else "."))
    return spellings[name.lower()]


def _follow(stored: StoredPapers, categories: Iterable[str], since: str) -> dict[str, str]:
    """Follows the categories, and returns each one's first day. `since` only moves it back, so no paper is skipped."""
    marks, recently = stored.watermarks(), (datetime.now(UTC).date() - _FIRST_LOOKBACK).isoformat()
    starts = {name: min(filter(None, (marks.get(name), since)), default=recently) for name in categories}
    stored.mark(dict(starts))
    return starts


def _catch_up(
    arxiv: Connection,
    stored: StoredPapers,
    downloader: Downloader,
    category: str,
    spec: str,
    start: str,
    on_progress: Progress | None,
) -> bool:
    papers, today = client.changed_since(arxiv, spec, start)
    log.info("%s: %d papers are new or changed since %s.", category, len(papers), start)

    def advance(day: str) -> None:
        stored.mark({category: max(start, min(day, (today - _OVERLAP).isoformat()))})

    if whole := downloader.take(_counted(papers, on_progress), on_commit=lambda paper: advance(paper.datestamp)):
        advance(today.isoformat())
    return whole


def _looked_up(arxiv: Connection, names: Iterable[str], failed: list[Failure]) -> Iterator[Paper]:
    for name in names:
        if not (wanted := parse_id(name)):
            failed.append(Failure(name, "it is not an arXiv id like 2401.01234 or hep-th/9901001"))
            continue
        try:
            paper = client.look_up(arxiv, *wanted)
        except Outage:
            raise
        except Unavailable as error:
            failed.append(Failure(name, error.reason))
            continue
        if not paper or not paper.version:
            failed.append(Failure(name, "it was withdrawn" if paper else "arXiv has no such paper or version"))
        if paper:
            yield paper


def _retries(arxiv: Connection, stored: StoredPapers, seen: set[str], broken_too: bool) -> Iterator[Paper]:
    names = []
    for paper_id, row in stored.rows().items():
        if row.reason and (row.transient or broken_too) and paper_id not in seen:
            receipt = stored.receipt(paper_id)
            names.append(f"{paper_id}v{receipt['version']}" if receipt and receipt["pinned"] else paper_id)
    return _looked_up(arxiv, names, [])  # one that fails here keeps its row, and is listed by that


def _counted[Item](items: Collection[Item], on_progress: Progress | None) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        yield item
        if on_progress:
            on_progress(done, len(items))
