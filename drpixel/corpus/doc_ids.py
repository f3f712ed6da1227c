"""Gives documents readable ids."""

import hashlib
from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from drpixel.corpus.records import Document
from drpixel.documents.files import File


def free_name(file: File, taken: Container[str]) -> str:
    is_url = file.source.startswith(("http://", "https://"))  # an object store's keys are not percent-encoded
    path = PurePosixPath(unquote(urlsplit(file.source).path) if is_url else file.source)
    digest = hashlib.sha256(file.source.encode()).hexdigest()
    candidates = (file.doc or path.stem, f"{path.parent.name}-{path.stem}", f"{path.stem}-{digest[:8]}")
    return next((name for name in candidates if name and name not in taken), f"{path.stem}-{digest}")


def with_names(files: Iterable[File], documents: dict[str, Document]) -> list[File]:
    """Gives each file its document id before any work starts, so that ids do not depend on the order of tasks."""
    taken = {document.doc for document in documents.values()}
    named = []
    for file in files:
        name = documents[file.source].doc if file.source in documents else free_name(file, taken)
        taken.add(name)
        named.append(replace(file, doc=name))
    return named
