"""Lists the documents in a folder, a glob or a bucket."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import takewhile

from drpixel.corpus.records import Failure
from drpixel.documents.files import File, remote_stamp, stamp
from drpixel.documents.formats import SUFFIXES
from drpixel.documents.records import FailureCause
from drpixel.errors import DrpixelError, NotFound, first_line
from drpixel.storage import absolute, filesystem, is_remote


@dataclass(frozen=True)
class Listing:
    scope: re.Pattern[str]  # matches every source that this listing would hold if it existed
    files: list[File] = field(default_factory=list)
    unreadable: list[Failure] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)  # paths that may hold documents which could not be listed

    def may_hide(self, source: str) -> bool:
        """Whether the source may still be there, though this listing lacks it. A folder may be unmounted."""
        if not self.files:
            return bool(self.scope.match(source))
        return any(f"{source}/".startswith(f"{path}/") for path in self.unseen)


def list_sources(sources: Sequence[str | os.PathLike[str]], *, skip: str = "") -> list[Listing]:
    """Lists each source. A missing or empty one is reported as a failure, and raises only if all are."""
    listings, errors = [], []
    for source in sources:
        try:
            listings.append(list_source(source, skip=skip))
        except NotFound as error:
            errors.append(error)
            listings.append(Listing(re.compile(""), unreadable=[Failure(os.fspath(source), first_line(error))]))
    if len(errors) == len(sources):
        raise errors[0]
    return listings


def list_source(source: str | os.PathLike[str], *, skip: str = "") -> Listing:
    """Lists a file, a folder or a glob, without hidden files and without the folder `skip`."""
    from fsspec.utils import glob_translate

    if not os.fspath(source):
        raise DrpixelError("A source is empty; name a file, a folder or a glob.")
    uri = locate(source)
    try:
        is_glob = glob.has_magic(uri) and not filesystem(uri).exists(uri)
        root = uri[: uri.rindex("/", 0, len(re.split(r"[*?\[]", uri)[0]))] if is_glob else uri
        # As in a folder that is named outright, a folder that a glob matches is searched to any depth.
        pattern = glob_translate(uri[len(root) :]).removesuffix(r"\Z") if is_glob else ""
        outside = f"(?!{re.escape(skip)}/)" if skip else ""
        listing = Listing(re.compile(rf"{outside}{re.escape(root.rstrip('/'))}{pattern}(/.*)?\Z", re.DOTALL))
        found = _remote(root) if is_remote(root) else _local(root or "/", uri if is_glob else "**", listing, set())
        for file in found:
            if listing.scope.match(file.source):
                _add_file(file, listing)
    except DrpixelError:
        raise
    except FileNotFoundError as error:
        raise NotFound(f"{uri} does not exist.") from error
    except Exception as error:  # each object store's client has types of its own
        raise DrpixelError(f"{uri} could not be listed: {first_line(error)}.") from error
    if not listing.files and not listing.unreadable:
        raise NotFound(f"{uri} holds no PDFs (nor PNG, JPEG or TIFF scans).")
    listing.files.sort(key=lambda file: file.source)
    return listing


def _may_match(path: str, pattern: str) -> bool:
    """Whether a glob could match this path, a folder above it, or anything under it."""
    fixed = takewhile(lambda step: "**" not in step, pattern.split("/"))
    return all(map(fnmatchcase, path.split("/"), fixed, strict=False))


def locate(source: str | os.PathLike[str]) -> str:
    """The source's absolute address. A link to a file keeps its own name, as it does when its folder is listed."""
    uri = os.fspath(source)
    if is_remote(uri) or not os.path.isfile(uri):
        return absolute(uri)
    return os.path.join(absolute(os.path.dirname(uri) or "."), os.path.basename(uri))


def _add_file(file: File, listing: Listing) -> None:
    try:
        file.source.encode()
    except UnicodeEncodeError:
        listing.unreadable.append(Failure(ascii(file.source)[1:-1], "its path is not UTF-8; rename it"))
    else:
        listing.files.append(file)


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _local(path: str, pattern: str, listing: Listing, ancestors: set[str]) -> Iterator[File]:
    if not os.path.isdir(path):
        os.stat(path)  # a source that is missing is an error of its own
        with _noting_failure(path, listing):
            yield File(path, stamp(path))
        return
    if (real := os.path.realpath(path)) in ancestors:
        return
    for entry in list(os.scandir(path)):
        if _hidden(entry.name) or not _may_match(entry.path, pattern):
            continue
        with _noting_failure(entry.path, listing):
            if entry.is_dir():
                yield from _local(entry.path, pattern, listing, ancestors | {real})
            elif entry.name.lower().endswith(SUFFIXES):
                yield File(entry.path, stamp(entry.path), named=False)
            elif entry.is_symlink() and not os.path.exists(entry.path):  # perhaps to a folder that is not mounted
                listing.unseen.append(entry.path)


@contextmanager
def _noting_failure(path: str, listing: Listing) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        listing.unreadable.append(Failure(path, FailureCause.of(error).reason))
        listing.unseen.append(path)


def _remote(uri: str) -> Iterator[File]:
    store = filesystem(uri)
    if store.isfile(uri):
        yield File(uri, stamp(uri))
        return
    root = store._strip_protocol(uri)
    for path, info in store.find(uri, detail=True).items():
        inner = path[len(root) :]
        if inner.lower().endswith(SUFFIXES) and not any(map(_hidden, inner.split("/"))):
            yield File(uri + inner, remote_stamp(info), named=False)
