"""The command line's operations as Python functions. Each imports only what it needs, to start quickly."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drpixel.config import Settings, load_settings, with_model
from drpixel.corpus.records import IngestReport
from drpixel.corpus.status import Listed
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError, UsageError
from drpixel.retrieval.hits import EVERYTHING, Filter, Hit, Retriever

if TYPE_CHECKING:
    from drpixel.agent import Delta, Step, Trajectory
    from drpixel.ingestion.move import MoveReport

Location = str | os.PathLike[str]
Layers = str | Path | Sequence[str | Path] | None
Overrides = str | Sequence[str] | None

log = logging.getLogger(__name__)


def open_corpus(
    corpus: Location | None = None, config: Layers = None, overrides: Overrides = None
) -> tuple[Corpus, Settings]:
    """Opens a corpus and loads the settings, including those that it was built with, if it exists."""
    store = Corpus(corpus)
    remembered = store.catalog().state.remembered() if store.exists() else None
    return store, load_settings(_listed(config), _listed(overrides), remembered=remembered)


def open_to_build(
    corpus: Location | None = None, config: Layers = None, overrides: Overrides = None
) -> tuple[Corpus, Settings]:
    """Like `open_corpus`, but a new corpus gets the profile that suits the hardware."""
    store, settings = open_corpus(corpus, config, overrides)
    if not store.exists():
        from drpixel.runtime.cluster import has_gpu

        if has_gpu():
            settings = load_settings(_listed(config), _listed(overrides), profile="gpu")
    return store, settings


def open_retriever(corpus: Corpus, settings: Settings) -> Retriever:
    """The remote index, if the settings name one, else the corpus's own."""
    if settings.remote.url:
        from drpixel.retrieval.remote import RemoteRetriever

        return RemoteRetriever(settings.remote)
    from drpixel.retrieval.search import Searcher

    return Searcher(corpus, settings)


def ingest(
    sources: Location | Sequence[Location],
    *,
    corpus: Location | None = None,
    config: Layers = None,
    overrides: Overrides = None,
    prune: bool = False,
    retry_failed: bool = False,
    on_progress: Callable[[int, int], None] | None = None,
) -> IngestReport:
    """Adds what is new or changed in `sources`: files, folders, globs or s3:// URIs."""
    from drpixel.ingestion.ingest import ingest

    if not _listed(sources):
        raise UsageError("Name at least one source to ingest.")
    store, settings = open_to_build(corpus, config, overrides)
    return ingest(store, _listed(sources), settings, prune=prune, retry_failed=retry_failed, on_progress=on_progress)


def status(
    *, corpus: Location | None = None, limit: int | None = None, offset: int = 0, only: Listed | None = None
) -> dict[str, Any]:
    """Counts what the corpus holds, and lists its `contents`, what `failed` and what was `removed`, or `only` one."""
    return Corpus(corpus).status(limit, offset, only)


def remove(docs: Location | Sequence[Location] = (), *, corpus: Location | None = None, erase: bool = False) -> int:
    """Takes documents out, by id or source, and returns how many. `erase` deletes their bytes at once."""
    from drpixel.ingestion.remove import remove

    return remove(Corpus(corpus), list(map(os.fspath, _listed(docs))), erase=erase)


def move(old: Location, new: Location, *, corpus: Location | None = None) -> MoveReport:
    """Tells the corpus that the files under `old` are now under `new`. Nothing is rendered again."""
    from drpixel.ingestion.move import move

    return move(Corpus(corpus), old, new)


def search(
    query: str = "",
    k: int = 5,
    *,
    corpus: Location | None = None,
    doc: str | Sequence[str] | None = None,
    image: Location | bytes | None = None,
    within: Filter = EVERYTHING,
    config: Layers = None,
    overrides: Overrides = None,
) -> list[Hit]:
    """The best `k` pages for words, an image or both. For many queries, keep a `Searcher`."""
    from drpixel.retrieval.search import Searcher

    if not query.strip() and image is None:
        raise UsageError("Give words or an image to search for.")
    within = replace(within, docs=(*within.docs, *_listed(doc)))
    return Searcher(*open_corpus(corpus, config, overrides)).search(query, k, image=read_image(image), within=within)


def ask(
    question: str,
    *,
    pdfs: Location | Sequence[Location] | None = None,
    image: Location | bytes | None = None,
    doc: str | Sequence[str] | None = None,
    within: Filter = EVERYTHING,
    html: Location | None = None,
    model: str | None = None,
    base_url: str | None = None,
    api_key_env: str | None = None,
    corpus: Location | None = None,
    config: Layers = None,
    overrides: Overrides = None,
    on_progress: Callable[[int, int], None] | None = None,
    on_ingest: Callable[[IngestReport], None] | None = None,
    on_step: Callable[[Step], None] = lambda step: None,
    on_delta: Callable[[Delta], None] | None = None,
) -> Trajectory:
    """Ingests `pdfs`, if given, and researches the question. For many questions, keep an `Agent`."""
    from drpixel.agent import Agent, page_tools
    from drpixel.agent.html_report import report_path, save_report
    from drpixel.agent.question import checked_question
    from drpixel.models.chat import open_chat
    from drpixel.models.images import decode
    from drpixel.retrieval.search import Searcher

    # Whatever is wrong with the request should show before minutes are spent on it.
    checked_question(question)
    overrides = with_model(_listed(overrides), model, base_url, api_key_env)
    if (picture := read_image(image)) is not None:
        decode(picture)
    report = None if html is None else report_path(html)
    if _listed(pdfs):
        added = ingest(_listed(pdfs), corpus=corpus, config=config, overrides=overrides, on_progress=on_progress)
        (on_ingest or _log_failures)(added)
    store, settings = open_corpus(corpus, config, overrides)
    within = replace(within, docs=(*within.docs, *_listed(doc)))
    if isinstance(searcher := open_retriever(store, settings), Searcher):
        for name in within.docs:
            searcher.snapshot().document(name)
        if not searcher.snapshot().pages.count_rows():
            raise DrpixelError(f"The corpus at {store.uri} has no pages; add documents with `drpixel ingest`.")

    tools = page_tools(searcher, settings.agent, within)
    agent = Agent(open_chat(settings.reader), searcher, tools, settings.agent)
    episode = agent.run(question, image=picture, on_step=on_step, on_delta=on_delta)
    if report:
        save_report(episode, searcher, report)
    if episode.failed:
        raise DrpixelError(episode.error)
    return episode


def _log_failures(report: IngestReport) -> None:
    for failure in report.failed:
        log.warning("Failed: %s: %s.", failure.source, failure.reason)


def read_image(image: Location | bytes | None) -> bytes | None:
    if image is None or isinstance(image, bytes):
        return image
    try:
        return Path(image).read_bytes()
    except OSError as error:
        raise UsageError(f"The image {image} cannot be read: {error.strerror}.") from None


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str | os.PathLike) else list(value)
