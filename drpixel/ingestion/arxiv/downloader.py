"""Brings listed papers into the corpus in waves: download for a while, ingest, commit."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from drpixel.config import Settings
from drpixel.corpus.records import Document, IngestReport
from drpixel.corpus.store import Corpus
from drpixel.corpus.writer import NewDocument, Writer
from drpixel.documents.files import File
from drpixel.documents.records import Description, FailureCause
from drpixel.ingestion.arxiv.client import download
from drpixel.ingestion.arxiv.connection import Connection, Outage, Unavailable
from drpixel.ingestion.arxiv.metadata import Paper
from drpixel.ingestion.arxiv.stored_papers import StoredPapers
from drpixel.ingestion.ingest import ingest_files
from drpixel.runtime.cluster import cluster


@dataclass
class _Wave:
    downloaded: dict[Paper, File] = field(default_factory=dict)
    failed: dict[Paper, FailureCause] = field(default_factory=dict)
    described: list[Paper] = field(default_factory=list)
    withdrawn: list[Paper] = field(default_factory=list)
    last: Paper | None = None
    over_limit: bool = False


class Downloader:
    """Downloads and ingests papers. `stack` keeps Ray up from the first wave that needs it to the end of the run."""

    def __init__(self, corpus: Corpus, settings: Settings, arxiv: Connection, stack: ExitStack, limit: float) -> None:
        self._corpus, self._settings, self._arxiv, self._stack = corpus, settings, arxiv, stack
        self._stored = StoredPapers(corpus)
        self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()), "paper.pdf")
        self._rows: dict[str, Document] = {}
        self.downloads_left = limit
        self.seen: set[str] = set()
        self.report = IngestReport()

    def take(
        self, papers: Iterable[Paper], *, named: bool = False, on_commit: Callable[[Paper], None] = lambda paper: None
    ) -> bool:
        """Downloads and ingests the papers in waves. Returns False if the limit cut it short.

        `on_commit` gets the paper up to which all are stored or recorded.
        Only a paper that is `named` comes back after the user removed it, or is tried again after it failed.
        """
        self._rows = self._stored.rows()
        remaining = iter(papers)
        while True:
            wave = _Wave()
            try:
                self._fill(wave, remaining, named)
            except Unavailable:
                self._commit(wave)
                raise
            self._commit(wave)
            if wave.last:
                on_commit(wave.last)
            if wave.over_limit or not wave.last:
                return not wave.over_limit

    def _fill(self, wave: _Wave, papers: Iterator[Paper], named: bool) -> None:
        due = time.monotonic() + self._settings.arxiv.wave_seconds
        for paper in papers:
            if self._needs_pdf(paper, wave, named):
                if self.downloads_left < 1:
                    wave.over_limit = True
                    return
                self._download(paper, wave)
            wave.last = paper
            if time.monotonic() > due:
                return

    def _needs_pdf(self, paper: Paper, wave: _Wave, named: bool) -> bool:
        """Whether the paper must be downloaded. If not, notes any withdrawal or new metadata in the wave."""
        if paper.id in self.seen:  # it is in several categories
            return False
        row, receipt = self._rows.get(paper.id), self._stored.receipt(paper.id)
        # Retries come after all that is new, or a few that always fail could use up every run's limit.
        if not named and (row.transient if row else receipt):
            return False
        if not paper.version:
            wave.withdrawn += [paper] if row else []
        elif not row or not receipt or receipt["version"] != paper.version or (named and row.reason):
            return True
        elif not row.reason:
            if paper.description == Description(row.title, row.authors, row.date, row.categories):
                self.report.unchanged += 1
            else:
                wave.described.append(paper)
        self.seen.add(paper.id)
        return False

    def _download(self, paper: Paper, wave: _Wave) -> None:
        self.seen.add(paper.id)
        self.downloads_left -= 1
        try:
            download(self._arxiv, paper, self._scratch)
        except Unavailable as error:
            wave.failed[paper] = FailureCause(error.reason, transient=True)
            if isinstance(error, Outage):
                raise
        else:
            wave.downloaded[paper] = self._stored.put(paper, self._scratch)

    def _commit(self, wave: _Wave) -> None:
        report, stored = self.report, self._stored
        if wave.downloaded:
            self._stack.enter_context(cluster())
            done = ingest_files(self._corpus, list(wave.downloaded.values()), self._settings, retry_failed=True)
            report.added += done.added
            report.updated += done.updated
            report.unchanged += done.unchanged
            report.pages += done.pages
        failed = [
            NewDocument([File(stored.source(paper.id), "", paper.id)], trouble=why)
            for paper, why in wave.failed.items()
        ]
        Writer(self._corpus, None, report).publish(failed)
        for paper in (*wave.downloaded, *wave.failed):
            stored.write_receipt(paper)
        stored.describe(wave.described)
        report.updated += len(wave.described)
        report.removed += stored.discard(wave.withdrawn)
