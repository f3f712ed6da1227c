"""The indexes that find pages, a module each. To add one, write its module and list it in INDEXES."""

from typing import Protocol

from drpixel.index import keywords, vectors
from drpixel.index.query import Query, Ranking
from drpixel.runtime.lance_table import Table


class Index(Protocol):
    """A searchable index. `create` and `extend` get every table, and act on those that have the index's column."""

    def create(self, table: Table, /) -> None: ...

    def extend(self, table: Table, /) -> None: ...

    def search(self, query: Query, /) -> list[Ranking]: ...


INDEXES: list[Index] = [keywords, vectors]
_LOOKUPS = ("serial", "key")  # the columns by which rows are fetched


def create_indexes(table: Table) -> None:
    for column in _LOOKUPS:
        table.create_index(column, index_type="BTREE")
    for index in INDEXES:
        index.create(table)


def extend_indexes(table: Table) -> None:
    for column in _LOOKUPS:
        table.extend_index(column)
    for index in INDEXES:
        index.extend(table)
