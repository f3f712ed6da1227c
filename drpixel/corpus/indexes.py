"""Which indexes each table has, and how the vector index is sized and searched."""

import math
from typing import Any

import lance

from drpixel.corpus.tables import Table

_VECTOR_INDEX = "vector_idx"
_SCAN_VALUES = 1 << 24  # up to this many numbers, an exact scan is about as fast as an index
_CANDIDATES = 36
_MOST_SEGMENTS = 4  # each one is searched apart


def create_indexes(table: Table) -> None:
    """On a new table. Lance scans the rows that an index does not cover yet, so they are found at once."""
    wanted: dict[str, dict[str, Any]] = {
        "serial": {"index_type": "BTREE"},
        "key": {"index_type": "BTREE"},
        # ICU also finds the words of scripts that are written without spaces.
        "text": {"index_type": "INVERTED", "base_tokenizer": "icu/split", "memory_limit": 512},
    }
    for column, options in wanted.items():
        dataset = table.open()
        if column in dataset.schema.names and not _index(dataset, f"{column}_idx"):
            try:
                dataset.create_scalar_index(column, **options)
            except OSError, RuntimeError:
                if not _index(table.open(), f"{column}_idx"):  # else another process was first
                    raise


def extend_indexes(table: Table) -> None:
    dataset = table.open()
    rows = dataset.count_rows()
    if _outgrew_partitions(dataset, rows):
        dataset.create_index(
            "vector",
            "IVF_RQ",
            name=_VECTOR_INDEX,
            metric="dot",  # the cosine, as every vector has length 1
            num_partitions=_partitions(rows),
            num_bits=1,
            sample_rate=64,
            max_iters=10,
            replace=True,
        )
    for index in table.open().describe_indices():
        segments = len(index.segments)
        merge = segments if segments >= _MOST_SEGMENTS or rows < 50_000 else 0
        table.open().optimize.optimize_indices(index_names=[index.name], num_indices_to_merge=merge)


def partitions_of(dataset: lance.LanceDataset) -> int:
    """Of its vector index; 0 without one."""
    return len(dataset.centroids(index_name=_VECTOR_INDEX)) if _index(dataset, _VECTOR_INDEX) else 0


def search_options(k: int, effort: float) -> dict[str, Any]:
    """The index keeps one bit a dimension, so its best candidates are scored again from the whole vectors."""
    return {"use_index": True, "search_effort": effort, "refine_factor": max(2, math.ceil(_CANDIDATES / k))}


def _outgrew_partitions(dataset: lance.LanceDataset, rows: int) -> bool:
    if "vector" not in dataset.schema.names:
        return False
    large = rows * dataset.schema.field("vector").type.list_size > _SCAN_VALUES
    return large and _partitions(rows) >= 2 * partitions_of(dataset)


def _partitions(rows: int) -> int:
    return max(1, round(math.sqrt(rows) / 4))


def _index(dataset: lance.LanceDataset, name: str) -> bool:
    return any(index.name == name for index in dataset.describe_indices())
