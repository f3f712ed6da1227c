"""A corpus's arXiv papers: their files, their rows in the catalog, and the watermarks.

Each paper has a PDF at a path without a version, so that a new version replaces the old one and keeps its id.
Beside it lies a receipt, written once the catalog has the paper, stored or failed. So a receipt without a row
means that the user removed the paper, and a row with a transient failure is the record that it needs a retry.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from drpixel.corpus.catalog import Catalog
from drpixel.corpus.records import Document
from drpixel.corpus.store import Corpus
from drpixel.documents.files import File, stamp
from drpixel.documents.records import Description
from drpixel.ingestion.arxiv.metadata import Paper
from drpixel.storage import filesystem


class Receipt(TypedDict):
    version: int
    pinned: bool


class StoredPapers:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._store = corpus, filesystem(corpus.uri)
        self._folder = f"{corpus.uri}/arxiv/"

    def source(self, paper_id: str, suffix: str = ".pdf") -> str:
        return self._folder + paper_id.replace("/", "_") + suffix

    def rows(self) -> dict[str, Document]:
        """The catalog's arXiv papers, by arXiv id."""
        return {
            source.removeprefix(self._folder).removesuffix(".pdf").replace("_", "/"): row
            for source, row in self._corpus.catalog().documents.items()
            if source.startswith(self._folder)
        }

    def watermarks(self) -> dict[str, str]:
        """For each category that is followed, the day from which it must be listed again."""
        return self._corpus.catalog().state.arxiv.get("watermarks", {}) if self._corpus.exists() else {}

    def mark(self, days: dict[str, str | None]) -> None:
        """Sets the watermarks of these categories. None stops following one."""

        def change(catalog: Catalog) -> None:
            marks = catalog.state.arxiv.get("watermarks", {}) | days
            catalog.state.arxiv["watermarks"] = {category: day for category, day in marks.items() if day}

        self._corpus.update(change)

    def update_sources(self) -> None:
        """Updates the papers' sources if the corpus was moved, as their PDFs have moved with it."""

        def change(catalog: Catalog) -> None:
            old, catalog.state.arxiv["folder"] = catalog.state.arxiv.get("folder"), self._folder
            if old and old != self._folder:
                for source in [source for source in catalog.documents if source.startswith(old)]:
                    new = self._folder + source.removeprefix(old)
                    catalog.documents[new] = replace(catalog.documents.pop(source), source=new)

        self._corpus.update(change)

    def put(self, paper: Paper, pdf: Path) -> File:
        source = self.source(paper.id)
        with self._corpus.writing():
            self._store.put_file(str(pdf), source)
            return File(source, stamp(source), paper.id, paper.description)

    def receipt(self, paper_id: str) -> Receipt | None:
        with self._corpus.reading():
            try:
                return json.loads(self._store.cat_file(self.source(paper_id, ".json")))
            except FileNotFoundError, json.JSONDecodeError:  # a kill can leave an empty one
                return None

    def write_receipt(self, paper: Paper) -> None:
        receipt = Receipt(version=paper.version, pinned=paper.pinned)
        with self._corpus.writing():
            self._store.pipe_file(self.source(paper.id, ".json"), json.dumps(receipt).encode())

    def describe(self, papers: Sequence[Paper]) -> None:
        def change(catalog: Catalog) -> None:
            for paper in papers:
                if row := catalog.documents.get(self.source(paper.id)):
                    fields = {name: getattr(paper.description, name) for name in Description.__match_args__}
                    catalog.documents[row.source] = replace(row, **fields)

        if papers:
            self._corpus.update(change)

    def discard(self, papers: Sequence[Paper]) -> int:
        """Deletes papers, and counts those with pages. Receipts go first, so that a restored paper comes back."""
        if not papers:
            return 0
        with self._corpus.writing():
            for path in (self.source(paper.id, suffix) for paper in papers for suffix in (".json", ".pdf")):
                if self._store.exists(path):
                    self._store.rm_file(path)

        def change(catalog: Catalog) -> int:
            rows = [catalog.documents.pop(self.source(paper.id), None) for paper in papers]
            return sum(1 for row in rows if row and row.serial)

        return self._corpus.update(change)
