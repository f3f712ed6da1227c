"""Fetches a source file, and tells whether it has changed or is gone."""

import errno
import hashlib
import os
import stat
import tempfile
from dataclasses import dataclass
from typing import Any

from drpixel.documents.records import Description
from drpixel.errors import first_line
from drpixel.storage import filesystem, is_remote


@dataclass(frozen=True, slots=True)
class File:
    source: str
    stamp: str  # changes when the file does, and is known without reading it
    doc: str = ""  # the id that it should get, if not its stem
    description: Description | None = None  # if known from elsewhere
    named: bool = True  # by the user; else it was found in a folder or by a glob


def stamp(source: str) -> str:
    if is_remote(source):
        return remote_stamp(filesystem(source).info(source))
    status = os.stat(source)
    if not stat.S_ISREG(status.st_mode):  # opening a named pipe would wait for ever
        raise OSError(errno.EINVAL, "Not a regular file")
    # The change time also tells of an edit that keeps the size and puts the modification time back.
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def remote_stamp(info: dict[str, Any]) -> str:
    return f"{info['size']}-{info.get('ETag') or info.get('etag') or info.get('mtime')}"


class Fetcher:
    """Gives a local path for a file. Keeps its last download, as a long document is read part by part."""

    def __init__(self) -> None:
        self._held: tuple[str, str] | None = None
        self._copy: Any = None

    def __call__(self, source: str, version: str) -> str:
        """Returns the local path. Raises OSError if the file cannot be read, or its stamp is no longer `version`."""
        if not is_remote(source):
            require_unchanged(source, version)
            return source
        if self._held != (source, version):
            self._held, self._copy = None, tempfile.NamedTemporaryFile()  # noqa: SIM115
            try:
                filesystem(source).get_file(source, self._copy.name)
                require_unchanged(source, version)
            except Exception as error:  # each object store's client has types of its own
                raise OSError(first_line(error)) from error
            self._held = source, version
        return self._copy.name


def content_of(path: str) -> str:
    with open(path, "rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()


def require_unchanged(source: str, version: str) -> None:
    if stamp(source) != version:
        raise OSError("it changed while it was being read")


def is_gone(source: str) -> bool:
    """Whether the file certainly no longer exists. One that cannot be reached is not gone."""
    try:
        stamp(source)
    except Exception as error:  # each object store's client has types of its own
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
