"""Keeps removed documents out of later ingests."""

from drpixel.corpus.catalog import Catalog
from drpixel.corpus.records import Document
from drpixel.documents.files import File
from drpixel.documents.records import FailureCause


def removal_record(file: File | Document, doc: str, content: str) -> Document:
    """What the catalog keeps of a removed document: enough to know its file again, and nothing that it said."""
    return Document(file.source, doc, file.stamp, content)


class Removals:
    def __init__(self, catalog: Catalog) -> None:
        self._documents, self._by_source = catalog.documents, catalog.removed
        self._by_content = {record.content: record for record in catalog.removed.values() if record.content}
        for document in catalog.documents.values() if self._by_content else ():
            self._by_content.pop(document.content, None)

    def keeping_out(self, file: File, content: str, trouble: FailureCause | None) -> Document | None:
        """The record to store for a file that stays out, under its own name or a new one; None if it comes in."""
        if file.named or file.source in self._documents:
            return None
        record = self._by_source.get(file.source)
        if record and trouble and trouble.transient:  # whether its bytes have changed is not known yet
            return record
        if not (record and content and record.content == content):
            record = self._by_content.get(content)
        return record and removal_record(file, record.doc, content)
