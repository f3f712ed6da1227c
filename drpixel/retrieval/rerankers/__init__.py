"""The rerankers that reorder fused results, a module each. To add one, write its module and list it here."""

from collections.abc import Callable

from drpixel.index.query import Query
from drpixel.retrieval.fusion import Fused
from drpixel.retrieval.rerankers import lexical

RERANKERS: list[Callable[[Query, Fused], Fused]] = [lexical.rerank]
