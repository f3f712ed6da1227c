"""Imports the page index and images that the paper's authors released, without embedding anything."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from drpixel.config import Settings, load_settings
from drpixel.config.corpus import EmbedderSettings
from drpixel.config.loading import CONFIGS
from drpixel.corpus.batch import Batch
from drpixel.corpus.catalog import State
from drpixel.corpus.doc_ids import with_names
from drpixel.corpus.records import Failure, IngestReport, VectorSpace
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import image_rows, new_serials, page_rows, vector_rows
from drpixel.corpus.upkeep import tidy_if_due
from drpixel.corpus.writer import NewDocument, Writer
from drpixel.documents.files import File, stamp
from drpixel.documents.records import BrokenFile, FailureCause
from drpixel.errors import DrpixelError, UsageError, first_line
from drpixel.index import create_indexes, extend_indexes
from drpixel.index.vector_spaces import same_vectors
from drpixel.ingestion.pipeline import packed, write_documents
from drpixel.ingestion.released.index_files import Entry, Matrix, Release, Rows, read_release
from drpixel.runtime.pipeline import Progress, Stage
from drpixel.storage import absolute, filesystem, patiently, storage_errors

_TASK_PAGES = 128  # about 60 MB of images

Task = list[tuple[int, Rows]]
"""Runs of pages, each with its document's serial."""


@dataclass(frozen=True)
class _Shard:
    uri: str
    size: int = -1  # if it is missing
    stamp: str = ""


def import_settings(corpus: Corpus, config: Sequence[str | Path] = (), overrides: Sequence[str] = ()) -> Settings:
    """Loads the settings of an import. The embedder defaults to the release's own, not that of an ingest."""
    state = corpus.catalog().state if corpus.exists() else None
    if state and state.space and not state.space.fingerprint:  # an earlier import made it
        return load_settings(config, overrides, remembered=state.remembered())
    embedder = EmbedderSettings(**yaml.safe_load((CONFIGS / "paper.yaml").read_bytes())["embedder"])
    return load_settings(config, overrides, remembered={"profile": "paper", "embedder": asdict(embedder)})


def import_release(
    corpus: Corpus,
    folder: str | Path,
    settings: Settings,
    *,
    restore: bool = False,
    on_progress: Progress | None = None,
) -> IngestReport:
    """Imports what the corpus lacks. Documents that were removed from it come back only with `restore`."""
    if settings.profile != "paper" or settings.embedder is None:
        raise UsageError("An import takes the paper profile, and the embedder that made the release's vectors.")
    release = read_release(absolute(folder))
    space = _space(corpus, settings, settings.embedder, release.matrix.dimension)
    report = IngestReport()
    writer = Writer(corpus, space, report)
    missing = _missing_documents(corpus, release, restore)
    writer.publish([document for document, _ in missing if document.trouble])
    new = [(document, rows) for document, rows in missing if not document.trouble]
    if new:
        read = partial(_read_task, corpus, release.matrix, release.shards)
        work = (((document.serial, rows), len(rows), 1) for document, rows in new)
        slices = packed(work, _TASK_PAGES)
        tasks = ([(serial, rows[first:end]) for (serial, rows), first, end in task] for task in slices)
        documents = [document for document, _ in new]
        write_documents(writer, documents, tasks, [Stage(lambda: read)], settings.ingest.commit_seconds, on_progress)
    catalog = corpus.catalog()
    reasons = {source: row.reason for source, row in catalog.documents.items() if row.reason}
    report.skipped = sum(entry.source in catalog.removed for entry in release.entries)
    unfailed = sum(entry.source not in reasons for entry in release.entries)
    report.unchanged = unfailed - report.added - report.updated - report.skipped
    report.failed = [
        Failure(entry.source, reason)
        for entry in release.entries
        if (reason := reasons.get(entry.source, entry.left_out))
    ]
    tidy_if_due(corpus, extend_indexes)
    return report


def _space(corpus: Corpus, settings: Settings, embedder: EmbedderSettings, dimension: int) -> VectorSpace:
    if not corpus.exists():
        fresh = VectorSpace(secrets.token_hex(6), asdict(embedder), dimension, ["image"], [], {"image": 1.0})
        corpus.create(State(settings.profile, asdict(settings.render), fresh), create_indexes)
    space = corpus.catalog().state.space
    if not space or not same_vectors(space, embedder) or (space.dimension, space.channels) != (dimension, ["image"]):
        raise DrpixelError(
            f"The release has image vectors of {dimension} values from {embedder.model}, and {corpus.uri} "
            "was built another way; import into a new corpus."
        )
    return space


def _missing_documents(corpus: Corpus, release: Release, restore: bool) -> list[tuple[NewDocument, Rows]]:
    """The release's documents that the corpus lacks. A broken one is tried again once its files have changed."""
    catalog = corpus.catalog()
    documents, removed = catalog.documents, {} if restore else catalog.removed
    serials = new_serials(document.serial for document in documents.values())
    with storage_errors("list the release's files"):
        shards, vectors = [_shard(uri) for uri in release.shards], stamp(release.matrix.uri)
    files = with_names((File(entry.source, "", entry.doc) for entry in release.entries), documents)
    missing = []
    for entry, file in zip(release.entries, files, strict=True):
        rows, known = entry.rows, documents.get(entry.source) or removed.get(entry.source)
        content = _digest(entry.source, rows["page"].tolist(), rows["size"].tolist())
        if known and known.content == content and not known.reason:
            continue
        used = [shards[number] for number in sorted(set(rows["shard"].tolist()))]
        file = File(file.source, _digest(rows.tolist(), vectors, used)[:16], file.doc)
        if known and known.reason and known.stamp == file.stamp and not known.transient:
            continue
        if reason := _failure_reason(entry, shards):
            missing.append((NewDocument([file], trouble=FailureCause(reason, transient=False)), rows))
        else:
            missing.append((NewDocument([file], content, len(rows), next(serials)), rows))
    return missing


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _shard(uri: str) -> _Shard:
    try:
        return _Shard(uri, filesystem(uri).size(uri), stamp(uri))
    except FileNotFoundError:
        return _Shard(uri)


def _failure_reason(entry: Entry, shards: Sequence[_Shard]) -> str:
    for number, offset, size in entry.rows[["shard", "offset", "size"]].tolist():
        if (shard := shards[number]).size < offset + size:
            return f"{shard.uri} is {'missing' if shard.size < 0 else 'truncated'}; download it again"
    return "" if len(entry.rows) else f"all its {entry.left_out}"


@patiently()
def _read_task(corpus: Corpus, matrix: Matrix, shards: Sequence[str], task: Task) -> Batch:
    batch = Batch(page_rows([], [], []), {serial: len(rows) for serial, rows in task})
    keys, serials, images, vectors = [], [], [], []
    for serial, rows in task:
        try:
            own_vectors, own_images = _vectors(matrix, rows), _images(shards, rows)
        except (BrokenFile, OSError) as error:
            batch.troubles[serial] = FailureCause.of(error)
            continue
        keys += [serial + page for page in rows["page"].tolist()]
        serials += [serial] * len(rows)
        images += own_images
        vectors.append(own_vectors)
    if keys:
        batch.pages = page_rows(keys, serials, [()] * len(keys))  # the release holds no page's text
        batch.vectors["image"] = vector_rows(keys, serials, np.concatenate(vectors))
        with corpus.writing():
            batch.fragments = corpus.images.write(image_rows(keys, serials, images))
    return batch


def _images(shards: Sequence[str], rows: Rows) -> list[bytes]:
    ends = rows["offset"] + rows["size"]
    images = _read_ranges([shards[number] for number in rows["shard"]], rows["offset"].tolist(), ends.tolist())
    for row, image in zip(rows, images, strict=True):
        if not image.startswith(b"\x89PNG") or not image.endswith(b"IEND\xaeB`\x82"):
            raise BrokenFile(f"{shards[row['shard']]} has no whole PNG where the index puts page {row['page']}")
    return images


def _vectors(matrix: Matrix, rows: Rows) -> NDArray[np.float32]:
    runs = np.split(rows["row"], np.flatnonzero(np.diff(rows["row"]) != 1) + 1)
    starts, ends = [matrix.position(run[0]) for run in runs], [matrix.position(run[-1] + 1) for run in runs]
    data = b"".join(_read_ranges([matrix.uri] * len(runs), starts, ends))
    vectors = np.frombuffer(data, matrix.dtype).reshape(len(rows), -1).astype(np.float32)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if len(bad := rows["page"][~(np.isfinite(lengths) & (lengths > 0))[:, 0]]):
        raise BrokenFile(f"the vector of page {bad[0]} is zero or not finite")
    vectors /= np.where(abs(lengths - 1) < 0.01, 1, lengths)  # unit vectors stay as released, bit for bit
    return vectors


def _read_ranges(uris: list[str], starts: list[int], ends: list[int]) -> list[bytes]:
    parts = filesystem(uris[0]).cat_ranges(uris, starts, ends, on_error="return")
    for uri, part, start, end in zip(uris, parts, starts, ends, strict=True):
        if isinstance(part, Exception):
            raise OSError(f"{uri} cannot be read: {first_line(part)}")
        if len(part) != end - start:
            raise OSError(f"{uri} changed while it was being read")
    return parts
