"""The keyword index: BM25 over each page's text."""

from itertools import islice

from lance.query import MatchQuery

from drpixel.corpus.tables import serial_of
from drpixel.documents.words import LANCE_ANALYSIS, share_found
from drpixel.index.query import Query, Ranking
from drpixel.runtime.lance_table import Table

_TEXTS_KEPT = 60  # the best pages, whose text fusion and the rerankers look at


def create(table: Table) -> None:
    table.create_index("text", index_type="INVERTED", memory_limit=512, **LANCE_ANALYSIS)


def extend(table: Table) -> None:
    table.extend_index("text")


def search(query: Query) -> list[Ranking]:
    if not query.by_keywords:
        return []
    with_text = query.settings.reread or query.vector_searches
    found = query.snapshot.pages.to_table(
        ["key", "_score", "text"] if with_text else ["key", "_score"],
        full_text_query=MatchQuery(query.text, "text"),
        filter=query.scope.sql,
        prefilter=True,
        limit=query.depth,
    ).to_pydict()
    scores = dict(zip(found["key"], found["_score"], strict=True))  # two builders can give a chunk two rows
    floor = min(scores.values()) if len(scores) == query.depth else 0
    rows = zip(found["key"], found.get("text", ()), strict=False)
    published = ((key, text) for key, text in rows if serial_of(key) in query.snapshot.rows)
    texts = dict(islice(published, _TEXTS_KEPT))
    coverage = max((share_found(query.text, text, query.title_of(key)) for key, text in texts.items()), default=0)
    return [Ranking(scores, query.settings.keywords, floor, "words", coverage, texts)]
