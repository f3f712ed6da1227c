"""Takes documents out of a corpus."""

from collections.abc import Sequence

from drpixel.corpus.catalog import Catalog
from drpixel.corpus.store import Corpus
from drpixel.corpus.upkeep import tidy
from drpixel.errors import NotFound
from drpixel.index import extend_indexes
from drpixel.storage import absolute


def remove(corpus: Corpus, names: Sequence[str]) -> int:
    """Removes documents by id or source, and returns how many. If a name is unknown, nothing is removed."""

    def drop(catalog: Catalog) -> int:
        by_doc = {document.doc: source for source, document in catalog.documents.items()}
        sources = {by_doc.get(name) or (name if name in catalog.documents else absolute(name)): name for name in names}
        for source, name in sources.items():
            if catalog.documents.pop(source, None) is None:
                raise NotFound(f"The corpus has no document {name!r}, so nothing was removed; see `drpixel status`.")
        return len(sources)

    removed = corpus.update(drop)
    tidy(corpus, extend_indexes)
    return removed
