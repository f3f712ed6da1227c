"""The table in which a job keeps each finished item, so that a rerun does only what is missing."""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from drpixel.runtime.lance_table import Table, versioned
from drpixel.storage import storage_errors

_TIDY_COMMITS = 100  # each adds a file, which every later one lists


class Ledger:
    """Stores results by key. A key's last success counts, or else its last failure, so two writers do no harm."""

    SCHEMA = versioned(
        [pa.field("key", pa.string()), pa.field("error", pa.string()), pa.field("record", pa.large_string())]
    )

    def __init__(self, uri: str) -> None:
        self.table = Table(uri)
        self._indexed_version, self._row_by_key = 0, dict[str, int]()  # a version, and each key's row in it

    def add(self, rows: Sequence[tuple[str, str, str]]) -> None:
        """Appends rows, each of a key, an error (empty for a success) and a record."""
        with storage_errors(f"write to {self.table.uri}"):
            self.table.create(self.SCHEMA)
            self.table.add([pa.table(list(zip(*rows, strict=True)), schema=self.SCHEMA)] if rows else [])
            if self.table.open().version % _TIDY_COMMITS == 0:
                with suppress(OSError):  # another writer came between
                    self.table.open().optimize.compact_files(target_rows_per_fragment=4096, num_threads=1)
                    self.table.delete_old_versions()

    def done(self) -> set[str]:
        return self._keys("error = ''")

    def failed(self) -> set[str]:
        """The keys that have failed at least once."""
        return self._keys("error != ''")

    def read(self, keys: Collection[str] | None = None) -> Iterator[tuple[str, str, str]]:
        """Yields each key's last success, or else its last failure. Without `keys`, it reads them all."""
        with storage_errors(f"read {self.table.uri}"):
            if not self.table.exists():
                return
            dataset = self.table.open()
            if dataset.version != self._indexed_version:
                index = dataset.to_table(["key", "error"]).to_pydict()
                rows = sorted(range(len(index["key"])), key=lambda row: not index["error"][row])
                self._indexed_version, self._row_by_key = dataset.version, {index["key"][row]: row for row in rows}
            row_by_key = self._row_by_key
            chosen = sorted({row_by_key[key] for key in (row_by_key if keys is None else keys) if key in row_by_key})
            for start in range(0, len(chosen), 256):
                yield from zip(*dataset.take(chosen[start : start + 256]).to_pydict().values(), strict=True)

    def _keys(self, condition: str) -> set[str]:
        with storage_errors(f"read {self.table.uri}"):
            if not self.table.exists():
                return set()
            return set(self.table.open().to_table(["key"], filter=condition)["key"].to_pylist())


def digest(*values: Any) -> str:
    """Hashes the values into a ledger key."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=repr).encode()).hexdigest()[:32]
