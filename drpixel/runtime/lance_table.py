"""A Lance table by its address, with the format version that every table of ours carries."""

import json
import time
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import lance
import pyarrow as pa
from lance.fragment import FragmentMetadata, write_fragments

from drpixel.errors import DrpixelError, require_format
from drpixel.storage import lance_options

FORMAT = 1
GRACE_SECONDS = 3600.0  # how long a replaced version stays, for those who still read it
_MOST_SEGMENTS = 4  # of an index; each one is searched apart


def versioned(fields: Iterable[pa.Field], **more: Any) -> pa.Schema:
    return pa.schema(fields, metadata={"drpixel": json.dumps({"format": FORMAT, **more})})


class Table:
    """A Lance table by its address. Cheap to make and to pickle."""

    def __init__(self, uri: str) -> None:
        self.uri = uri

    def open(self, session: lance.Session | None = None) -> lance.LanceDataset:
        """Opens the latest version. Raises FileNotFoundError if the table does not exist."""
        try:
            dataset = lance.dataset(self.uri, storage_options=lance_options(self.uri), session=session)
        except ValueError as error:
            if "was not found" in str(error):
                raise FileNotFoundError(f"{self.uri} does not exist") from error
            raise
        require_format(self.uri, header(dataset)["format"], FORMAT)
        return dataset

    def exists(self) -> bool:
        try:
            self.open()
        except FileNotFoundError:
            return False
        return True

    def create(self, schema: pa.Schema) -> None:
        """Creates the table, unless it exists or another process creates it meanwhile."""
        try:
            if not self.exists():
                self._commit(lance.LanceOperation.Overwrite(schema, []), 0)
        except OSError, lance.commit.CommitConflictError:
            if not self.exists():
                raise

    def write(self, rows: pa.Table) -> list[FragmentMetadata]:
        """Writes files that no reader sees until `append` commits them. Any worker can do this."""
        if not rows.num_rows:
            return []
        return write_fragments(rows, self.uri, schema=rows.schema, storage_options=lance_options(self.uri))

    def append(self, fragments: list[FragmentMetadata]) -> None:
        if fragments:
            dataset = self.open()  # committed through, so that its connection is used again
            dataset.commit(dataset, lance.LanceOperation.Append(fragments), dataset.version, max_retries=50)

    def add(self, rows: Sequence[pa.Table]) -> None:
        if rows:
            self.append(self.write(pa.concat_tables(rows)))

    def replace(self, rows: pa.Table, version: int) -> bool:
        """Overwrites the table if `version` is still the latest, and returns whether it did."""
        operation = lance.LanceOperation.Overwrite(rows.schema, self.write(rows))
        try:
            self._commit(operation, version)
        except lance.commit.CommitConflictError:
            return False
        return True

    def create_index(self, column: str, **options: Any) -> None:
        """Creates a scalar index on that column, if the table has the column and lacks the index."""
        dataset = self.open()
        if column in dataset.schema.names and not has_index(dataset, column):
            try:
                dataset.create_scalar_index(column, **options)
            except OSError, RuntimeError:
                if not has_index(self.open(), column):  # else another process was first
                    raise

    def extend_index(self, column: str) -> None:
        """Adds new rows to that column's index, if it has one. Until then Lance scans them, so they are found."""
        dataset = self.open()
        for index in dataset.describe_indices():
            if index.name == f"{column}_idx":
                segments = len(index.segments)
                merge = segments if segments >= _MOST_SEGMENTS or dataset.count_rows() < 50_000 else 0
                dataset.optimize.optimize_indices(index_names=[index.name], num_indices_to_merge=merge)

    def delete_old_versions(self) -> None:
        """Deletes versions that were replaced long enough ago, and files that a week has left uncommitted.

        Lance would go by when a version was made, but readers hold one until it is replaced.
        """
        dataset = self.open()
        old = [
            version["version"]
            for version, successor in pairwise(dataset.versions())
            if successor["timestamp"].timestamp() < time.time() - GRACE_SECONDS
        ]
        if old:
            dataset.cleanup_old_versions(versions=old, error_if_tagged_old_versions=False)

    def _commit(self, operation: Any, version: int) -> None:
        options = lance_options(self.uri)
        lance.LanceDataset.commit(self.uri, operation, version, storage_options=options, max_retries=0)


def has_index(dataset: lance.LanceDataset, column: str) -> bool:
    return any(index.name == f"{column}_idx" for index in dataset.describe_indices())


def header(dataset: lance.LanceDataset) -> dict[str, Any]:
    if not (text := (dataset.schema.metadata or {}).get(b"drpixel")):
        raise DrpixelError(f"{dataset.uri} is a Lance table that drpixel did not write.")
    return json.loads(text)
