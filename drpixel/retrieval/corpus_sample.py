"""Makes a snapshot look as if its corpus held only some of its documents."""

import copy
import tempfile
import weakref
from collections.abc import Collection, Sequence

import lance

from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.tables import one_of
from drpixel.index import create_indexes
from drpixel.runtime.lance_table import Table


def sampled(snapshot: Snapshot, docs: Sequence[str]) -> Snapshot:
    view = copy.copy(snapshot)
    rows = sorted(map(snapshot.row_of, docs), reverse=True)
    view.rows = {snapshot.serials[row]: row for row in rows}
    view.published = one_of("serial", view.rows)
    view.sampled_pages = sum(document.pages for document in snapshot.documents_at(list(view.rows.values())))
    with snapshot.corpus.reading():
        view.pages = indexed_copy(snapshot.pages, view.rows)
    return view


def indexed_copy(texts: lance.LanceDataset, serials: Collection[int]) -> lance.LanceDataset:
    """Copies those documents' rows to a temporary indexed table. With a filter, BM25 would count all the others."""
    folder = tempfile.TemporaryDirectory(prefix="drpixel-sample-")
    table = Table(folder.name)
    lance.write_dataset(texts.scanner(filter=one_of("serial", serials)).to_reader(), table.uri, texts.schema)
    create_indexes(table)
    weakref.finalize(dataset := table.open(), folder.cleanup)
    return dataset
