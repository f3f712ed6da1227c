"""Turns a request into the plan of a run, and checks all that it can before anything is spent."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from drpixel.api import open_corpus, read_image
from drpixel.config import Settings
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError, UsageError
from drpixel.evaluation.benchmarks import read_benchmark
from drpixel.evaluation.gold_documents import Missing, NotApplicable, find_gold, sample_corpus
from drpixel.evaluation.question import Question
from drpixel.evaluation.run_record import Plan, Run, corpus_version, episode_keys, with_judge
from drpixel.index.vector_spaces import require_same_vectors
from drpixel.models.identity import recorded
from drpixel.models.images import decode
from drpixel.storage import absolute

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """One run, as the user asks for it."""

    questions: str = ""
    corpus: str | None = None
    config: Sequence[str] = ()
    overrides: Sequence[str] = ()
    retrieval_only: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)


class Planner:
    """Turns requests into plans. It reads each benchmark, picture and corpus once, however many runs use it."""

    def __init__(self, *, limit: int | None = None, skip_missing: bool = False, group: str = "") -> None:
        if limit is not None and limit < 1:
            raise UsageError(f"--limit must be at least 1, not {limit}.")
        self._limit, self._skip_missing, self._group, self._now = limit, skip_missing, group, time.time()
        self._benchmark, self._image, self._find_gold = cache(read_benchmark), cache(read_picture), cache(self._find)
        self._snapshot = cache(lambda uri: Snapshot(Corpus(uri)))

    def plan(self, request: Request) -> Plan:
        corpus, settings = open_corpus(request.corpus, request.config, request.overrides)
        options = settings.eval
        benchmark = self._benchmark(request.questions, options.language)
        questions, missing = list(benchmark.questions), list[Missing]()
        uses_corpus = options.setting != "closed-book" and not settings.remote.url
        if uses_corpus or (self._skip_missing and not settings.remote.url and corpus.exists()):
            questions, missing = self._find_gold(request.questions, options.language, corpus.uri)
        questions = _applicable(questions, settings, request)
        labels = _labels(benchmark.name, settings, request.retrieval_only) | dict(request.labels)
        run = Run(
            labels,
            recorded(settings),
            tuple(questions[: self._limit]),
            retrieval_only=request.retrieval_only,
            missing=tuple(missing),
            available=len(questions),
            group=self._group,
            started=self._now,
            source=place_of(request.questions),
        )
        docs: tuple[str, ...] = ()
        if uses_corpus:
            snapshot = self._snapshot(corpus.uri)
            if settings.embedder:
                require_same_vectors(snapshot.space, settings.embedder)
            docs = sample_corpus(snapshot, questions, options.corpus_size, options.seed) if options.corpus_size else ()
            searched = len(docs) or len(snapshot.rows)
            run = replace(run, corpus=corpus.uri, corpus_version=corpus_version(snapshot), documents=searched)
        images = {
            item.image: self._image(item.image) for item in run.questions if item.image and not run.retrieval_only
        }
        plan = Plan(with_judge(run, settings.judge), settings, docs, images)
        return replace(plan, run=replace(plan.run, keys=episode_keys(plan)))

    def _find(self, source: str, language: str, corpus: str) -> tuple[list[Question], list[Missing]]:
        questions, missing = find_gold(self._benchmark(source, language).questions, self._snapshot(corpus))
        if missing and not (self._skip_missing and questions):
            lacking = list(dict.fromkeys(f"{item.doc} ({item.reason})" for item in missing))
            listed = "; ".join(lacking[:10]) + (f"; and {len(lacking) - 10} more" if len(lacking) > 10 else "")
            advice = ", or leave those questions out with --skip-missing" if questions else ""
            raise DrpixelError(
                f"The corpus at {corpus} lacks the gold evidence of {len({item.id for item in missing})} of the "
                f"questions in {source}: {listed}. Ingest it{advice}."
            )
        return questions, missing


def place_of(name: str) -> str:
    """The full path of a file or folder. Any other name, such as a data set's on the hub, stays as it is."""
    return absolute(name) if Path(name).expanduser().exists() else name


def read_picture(path: str) -> bytes:
    data = read_image(Path(path)) or b""
    try:
        decode(data)
    except UsageError as error:
        raise DrpixelError(f"{path}: {error}") from None
    return data


def _applicable(questions: list[Question], settings: Settings, request: Request) -> list[Question]:
    options = settings.eval
    needs_local_corpus = options.setting not in ("page", "closed-book") or options.corpus_size or options.within_doc
    if settings.remote.url and needs_local_corpus:
        raise NotApplicable("A remote index serves only the page setting, over its whole corpus.")
    if request.retrieval_only and options.setting in ("oracle", "closed-book"):
        raise NotApplicable(f"The {options.setting} setting does not search, so it has no retrieval to measure.")
    if options.setting != "page" and "search_page" in settings.agent.prompt_text and not request.retrieval_only:
        raise NotApplicable("The system prompt offers search_page, so other settings need agent.system_prompt=null.")
    if options.setting == "oracle":
        kept, lack = [one for one in questions if any(item.page for item in one.evidence)], "gold pages for the oracle"
    elif request.retrieval_only or options.within_doc:
        kept, lack = [one for one in questions if one.evidence], "doc or evidence to search for"
    else:
        return questions
    if not kept:
        raise NotApplicable(f"The questions in {request.questions} have no {lack}.")
    if left_out := len(questions) - len(kept):
        log.warning("Left out %d of the questions in %s, which have no %s.", left_out, request.questions, lack)
    return kept


def _labels(benchmark: str, settings: Settings, retrieval_only: bool) -> dict[str, str]:
    return {
        "benchmark": benchmark,
        "model": "search alone" if retrieval_only else settings.reader.label,
        "setting": settings.eval.setting + (" within doc" if settings.eval.within_doc else ""),
        "corpus_size": str(settings.eval.corpus_size or "all"),
        "seed": str(settings.eval.seed),
    }
