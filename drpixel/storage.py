"""Local paths and object-store URIs, treated alike."""

import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from drpixel.errors import DrpixelError, first_line

_FULL = re.compile("No space left on device|quota exceeded|StorageFull", re.IGNORECASE)
_is_patient = ContextVar("is_patient", default=False)


class DiskFull(DrpixelError):
    """A write failed for lack of space."""


@contextmanager
def patiently() -> Iterator[None]:
    """Inside, requests to S3 are retried for some three minutes. Elsewhere they fail in seconds, as a user waits."""
    with _is_patient.set(True):
        yield


def is_remote(uri: str) -> bool:
    return "://" in uri


def absolute(location: str | os.PathLike[str]) -> str:
    """Normalises a location to an absolute path or URI, which workers and later runs can use."""
    uri = os.fspath(location)
    if uri != (path := uri.removeprefix("file://")):
        uri = path if os.path.exists(path) else unquote(path)
    return uri.rstrip("/") if is_remote(uri) else os.path.realpath(os.path.expanduser(uri))


def filesystem(uri: str) -> Any:
    import fsspec

    protocol = uri.partition("://")[0] if is_remote(uri) else "file"
    options: dict[str, Any] = {"auto_mkdir": True} if protocol == "file" else {"use_listings_cache": False}
    if protocol == "s3":
        options |= {"endpoint_url": _s3_endpoint(), "client_kwargs": {"region_name": _s3_region()}}
        if _is_patient.get():  # in this mode a client stops retrying once a hundred retries have been in vain
            options["config_kwargs"] = {"retries": {"mode": "standard", "max_attempts": 25}}
    try:
        return fsspec.filesystem(protocol, **options)
    except (ImportError, ValueError) as error:
        raise DrpixelError(f"{uri} cannot be reached: {first_line(error)}.") from error


def write_whole(uri: str, chunks: Iterable[bytes]) -> None:
    """Writes a file atomically: a reader sees the old file or the new one, and never a part."""
    store, scratch = filesystem(uri), f"{uri}.{secrets.token_hex(4)}.tmp"
    with storage_errors(f"write {uri}"):
        if is_remote(uri):  # an object appears only once its upload is complete
            (upload := store.open(uri, "wb", autocommit=False)).writelines(chunks)
            upload.close()
            upload.commit()
            return
        try:
            with store.open(scratch, "wb") as file:
                file.writelines(chunks)
            os.replace(scratch, uri)
        finally:
            with suppress(OSError):
                os.unlink(scratch)


def remove_folder(uri: str) -> None:
    """Deletes a folder. An object store's goes file by file, since `rm` takes a bracket in a name for a pattern."""
    store = filesystem(uri)
    if is_remote(uri):
        for path in store.find(uri):
            store.rm_file(path)
    else:
        store.rm(uri, recursive=True)


def local_copy(location: str | os.PathLike[str]) -> Path:
    """A local path for a small file or folder. A remote one is downloaded, and kept until the process ends."""
    if not is_remote(uri := os.fspath(location).rstrip("/")):
        return Path(location).expanduser()
    path = Path(tempfile.mkdtemp(dir=_downloads().name), uri.rpartition("/")[2])
    with storage_errors(f"read {uri}"):
        filesystem(uri).get(uri, str(path), recursive=True)
    return path


@cache
def _downloads() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="drpixel-")


def lance_options(uri: str) -> dict[str, str] | None:
    if not uri.startswith("s3://"):
        return None
    options = {"client_max_retries": "100", "client_retry_timeout": "180"} if _is_patient.get() else {}
    if endpoint := _s3_endpoint():
        options |= {"aws_endpoint": endpoint, "aws_region": _s3_region() or "us-east-1", "allow_http": "true"}
    return options or None


def _s3_region() -> str | None:
    """The S3 region from either variable. On their own, Lance and s3fs each read only one of them."""
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def _s3_endpoint() -> str | None:
    # Both S3 clients would ask the cloud metadata address for credentials. That is the user's to allow.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    return next(filter(None, map(os.environ.get, ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"))), None)


@contextmanager
def storage_errors(what: str, if_full: str = "free some space") -> Iterator[None]:
    """Turns errors of Lance and s3fs into a DrpixelError. Lance raises any of three types, with Rust's trace."""
    try:
        yield
    except Exception as error:
        from_s3fs = type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp"))  # slow to import
        if not (from_s3fs or isinstance(error, OSError | ValueError | RuntimeError)):
            raise
        if _FULL.search(str(error)):
            raise DiskFull(f"Could not {what}: the disk is full; {if_full}.") from error
        cause = re.split(r", (?:location: )?/\S+\.rs:\d+", first_line(error))[0].removeprefix("LanceError(IO): ")
        cause = "there is no such file" if isinstance(error, FileNotFoundError) and "Errno 2" in cause else cause
        raise DrpixelError(f"Could not {what}: {cause}.") from error
