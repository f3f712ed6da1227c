"""A folder of PDFs and its corpus."""

from dataclasses import dataclass
from pathlib import Path

import drpixel
from drpixel.api import open_corpus
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.retrieval.search import Searcher
from tests.pdfs import write_pdf


@dataclass
class Library:
    folder: Path | str
    uri: Path | str

    @property
    def corpus(self):
        return Corpus(self.uri)

    def write(self, name, *pages):
        return write_pdf(self.folder / name, pages)

    def ingest(self, *overrides, **options):
        """A new corpus is keyword-only unless `overrides` names an embedder."""
        defaults = [] if self.corpus.exists() else ["embedder=null"]
        return drpixel.ingest(self.folder, corpus=self.uri, overrides=[*defaults, *overrides], **options)

    def searcher(self, *overrides):
        return Searcher(*open_corpus(self.uri, overrides=overrides))

    def found(self, query, k=20, **options):
        return [(hit.doc, hit.page) for hit in drpixel.search(query, k, corpus=self.uri, **options)]

    def docs(self):
        return {row["doc"]: row["source"] for row in self.corpus.status()["contents"]}

    def stored(self):
        """Every row of the tables, published or not, as (doc, page, text, image)."""
        snapshot = Snapshot(self.corpus)
        docs = {document.serial: document.doc for document in snapshot.catalog.documents.values()}
        pages, images = (table.to_table().sort_by("key").to_pylist() for table in (snapshot.pages, snapshot.images))
        return sorted(
            (docs.get(page["serial"], "?"), page["key"] - page["serial"], page["text"], image["image"])
            for page, image in zip(pages, images, strict=True)
        )


def counts(report):
    return {name: value for name, value in vars(report).items() if value}
