"""Local paths and object-store URIs, treated alike."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from drpixel.errors import DrpixelError, first_line


def is_remote(uri: str) -> bool:
    return "://" in uri


def absolute(location: str | os.PathLike[str]) -> str:
    """The one spelling of a location that workers and later runs will understand."""
    uri = os.fspath(location).removeprefix("file://")
    return uri.rstrip("/") if is_remote(uri) else os.path.realpath(os.path.expanduser(uri))


def filesystem(uri: str) -> Any:
    import fsspec

    protocol = uri.partition("://")[0] if is_remote(uri) else "file"
    options: dict[str, Any] = {"auto_mkdir": True} if protocol == "file" else {"use_listings_cache": False}
    if protocol == "s3":
        options["endpoint_url"] = _s3_endpoint()
    try:
        return fsspec.filesystem(protocol, **options)
    except (ImportError, ValueError) as error:
        raise DrpixelError(f"{uri} cannot be reached: {first_line(error)}.") from error


def lance_options(uri: str) -> dict[str, str] | None:
    if not uri.startswith("s3://") or not (endpoint := _s3_endpoint()):
        return None
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return {"aws_endpoint": endpoint, "aws_region": region, "allow_http": "true"}


def _s3_endpoint() -> str | None:
    # Both S3 clients would ask the cloud metadata address for credentials. That is the user's to allow.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


@contextmanager
def storage_errors(what: str) -> Iterator[None]:
    """Lance reports a full disk, a denied request or an outage as any of three types, with Rust's trace."""
    try:
        yield
    except Exception as error:
        from_s3fs = type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp"))  # slow to import
        if not (from_s3fs or isinstance(error, OSError | ValueError | RuntimeError)):
            raise
        cause = re.split(r", (?:location: )?/\S+\.rs:\d+", first_line(error))[0]
        raise DrpixelError(f"Could not {what}: {cause}.") from error
