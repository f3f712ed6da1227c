"""Finds out what new or changed files hold, before anything is rendered."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from drpixel.config import Settings
from drpixel.corpus.records import Broken, Outline, Trouble
from drpixel.corpus.sandbox import Renderer
from drpixel.corpus.sources import Fetcher, File
from drpixel.corpus.tables import MAX_PAGES
from drpixel.runtime.pipeline import Stage, resumable_map

MANY_FILES = 1000  # fewer are read here sooner than Ray would start


@dataclass(frozen=True)
class Finding:
    file: File
    content: str = ""
    outline: Outline | None = None
    trouble: Trouble | None = None


def survey(files: Sequence[File], settings: Settings) -> list[Finding]:
    if len(files) < MANY_FILES:
        return _inspect_all(settings, files)
    findings: list[Finding] = []
    resumable_map(
        [files[start : start + 100] for start in range(0, len(files), 100)],
        [Stage(lambda: partial(_inspect_all, settings))],
        commit=lambda wave: findings.extend(finding for batch in wave for finding in batch),
    )
    return sorted(findings, key=lambda finding: finding.file.source)


def _inspect_all(settings: Settings, files: Sequence[File]) -> list[Finding]:
    return [_inspect(file, settings) for file in files]


def _inspect(file: File, settings: Settings) -> Finding:
    fetch, renderer = thread_tools(settings.ingest.page_seconds)
    try:
        path = fetch(file.source, file.stamp)
        with open(path, "rb") as data:
            content = hashlib.file_digest(data, "sha256").hexdigest()
        outline = renderer.outline(path, settings.render)
        if outline.pages > MAX_PAGES:
            raise Broken(f"it has {outline.pages} pages, and the limit is {MAX_PAGES}; split it")
        return Finding(file, content, outline)
    except (Broken, OSError) as error:
        return Finding(file, trouble=Trouble.of(error))


_local = threading.local()


def thread_tools(page_seconds: int) -> tuple[Fetcher, Renderer]:
    """This thread's own, kept from task to task, as a renderer takes a moment to start."""
    if getattr(_local, "seconds", None) != page_seconds:
        _local.seconds, _local.tools = page_seconds, (Fetcher(), Renderer(page_seconds))
    return _local.tools
