"""Finds out what new or changed files hold, before anything is rendered."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from drpixel.config import Settings
from drpixel.corpus.tables import MAX_PAGES
from drpixel.documents.files import File, content_of
from drpixel.documents.records import BrokenFile, FailureCause, Outline
from drpixel.documents.sandbox import thread_tools
from drpixel.runtime.pipeline import Stage, resumable_map
from drpixel.storage import is_remote, patiently

_MANY_FILES = 1000  # fewer are read here sooner than Ray would start
_REMOTE_FILE_COST = 10  # a file in an object store counts as so many

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileInfo:
    file: File
    content: str = ""
    outline: Outline | None = None
    trouble: FailureCause | None = None


def are_many(files: Sequence[File]) -> bool:
    return sum(_REMOTE_FILE_COST if is_remote(file.source) else 1 for file in files) >= _MANY_FILES


def inspect_files(files: Sequence[File], settings: Settings) -> list[FileInfo]:
    if not are_many(files):
        return _inspect_all(settings, files)
    log.info("Reading %d new or changed files.", len(files))
    infos: list[FileInfo] = []
    resumable_map(
        [files[start : start + 25] for start in range(0, len(files), 25)],
        [Stage(lambda: partial(_inspect_all, settings))],
        commit=lambda wave: infos.extend(info for batch in wave for info in batch),
    )
    return sorted(infos, key=lambda info: info.file.source)


@patiently()
def _inspect_all(settings: Settings, files: Sequence[File]) -> list[FileInfo]:
    return [_inspect(file, settings) for file in files]


def _inspect(file: File, settings: Settings) -> FileInfo:
    fetch, renderer = thread_tools(settings.ingest.page_seconds)
    try:
        path = fetch(file.source, file.stamp)
        content = content_of(path)
        outline = renderer.outline(path, settings.render)
        if outline.pages > MAX_PAGES:
            raise BrokenFile(f"it has {outline.pages} pages, and the limit is {MAX_PAGES}; split it")
        return FileInfo(file, content, outline)
    except (BrokenFile, OSError) as error:
        return FileInfo(file, trouble=FailureCause.of(error))
