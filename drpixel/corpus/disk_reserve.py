"""A file that holds some disk space back, since even erasing a document has to write before it can delete."""

import shutil
from contextlib import suppress
from pathlib import Path

from drpixel.corpus.store import Corpus
from drpixel.runtime.lance_table import Table
from drpixel.storage import is_remote

_MEGABYTE = 1 << 20


def keep_reserve(corpus: Corpus) -> None:
    """Holds back room for two catalogs and one file of images, unless the disk is nearly full already."""
    if is_remote(corpus.uri):
        return
    with suppress(OSError):
        wanted = 2 * _largest_file(corpus.documents) + min(64 * _MEGABYTE, _largest_file(corpus.images))
        size, path = (wanted // _MEGABYTE + 1) * _MEGABYTE, _path(corpus)
        if not (path.exists() and path.stat().st_size >= size) and shutil.disk_usage(corpus.uri).free > 2 * size:
            with path.open("wb") as file:
                file.writelines(bytes(_MEGABYTE) for _ in range(size // _MEGABYTE))


def release_reserve(corpus: Corpus) -> None:
    if not is_remote(corpus.uri):
        _path(corpus).unlink(missing_ok=True)


def _path(corpus: Corpus) -> Path:
    return Path(corpus.uri, "reserved-space")


def _largest_file(table: Table) -> int:
    fragments = table.open().get_fragments()
    return max((file.file_size_bytes or 0 for fragment in fragments for file in fragment.metadata.files), default=0)
