"""Runs the agent on one question in any evaluation setting. Settings differ only in its tools and given pages."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from drpixel.agent import Agent, Tool, View
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError, UsageError
from drpixel.evaluation.question import Question
from drpixel.evaluation.ranking_metrics import DEPTH, Place
from drpixel.evaluation.results_folder import Episode
from drpixel.evaluation.run_record import Plan, corpus_version
from drpixel.evaluation.setting_tools import KINDS_OF, tools_of
from drpixel.models.chat import open_chat
from drpixel.retrieval.baselines import Baselines, FigureCrops
from drpixel.retrieval.hits import Filter, Retriever
from drpixel.retrieval.remote import RemoteRetriever
from drpixel.retrieval.search import Searcher
from drpixel.runtime.job import ItemResult
from drpixel.runtime.limits import Pace


@dataclass(frozen=True)
class _Setup:
    """What a setting gives the agent. By default nothing, which is closed-book."""

    retriever: Retriever | None = None
    tools: Sequence[Tool] = ()
    given: Sequence[View] = ()
    ranking: Sequence[Place] | None = None  # of its index, for the question itself


class EpisodeRunner:
    """Runs episodes of many runs from many threads, with one copy of each model and index that they share."""

    def __init__(self, plans: Sequence[Plan], pace: Pace = lambda url: None) -> None:
        self._plans, self._pace = plans, pace
        self._opened: dict[str, Any] = {}
        self._lock = threading.Lock()

    def __call__(self, place: tuple[int, int]) -> ItemResult:
        episode = self.play(*place)
        tokens = episode.trajectory.usage.total if episode.trajectory else 0
        return ItemResult(episode.to_record(), episode.error, tokens)

    def play(self, run: int, number: int) -> Episode:
        plan = self._plans[run]
        settings, question = plan.settings, plan.run.questions[number]
        try:
            setup = self._set_up(plan, question)
        except UsageError:
            raise
        except DrpixelError as error:
            return Episode(error=str(error))
        episode = Episode(setup.ranking)
        if not plan.run.retrieval_only:
            model = self._shared(partial(open_chat, settings.reader, self._pace), settings.reader)
            pages = cast(Retriever, setup.retriever)  # closed-book needs none
            agent = Agent(model, pages, setup.tools, settings.agent)
            image = plan.images.get(question.image)
            trajectory = agent.run(question.prompt, image=image, given=setup.given, seed=settings.eval.seed)
            episode = Episode(setup.ranking, trajectory, trajectory.obstacle)
        if plan.run.corpus and corpus_version(self._searcher(plan).snapshot()) != plan.run.corpus_version:
            raise DrpixelError(f"The corpus at {plan.run.corpus} changed during the run; run this again once it rests.")
        return episode

    def _set_up(self, plan: Plan, question: Question) -> _Setup:
        settings, setting = plan.settings, plan.settings.eval.setting
        if setting == "closed-book":
            return _Setup()
        within = Filter(docs=question.docs if settings.eval.within_doc else ())
        pages: Any = (
            self._searcher(plan)
            if plan.run.corpus
            else self._shared(partial(RemoteRetriever, settings.remote), settings.remote)
        )
        baselines: Any = setting in KINDS_OF and self._shared(
            partial(Baselines, pages, settings), id(pages), settings.baselines
        )
        tools = tools_of(settings, pages, baselines, within)
        if setting == "oracle":
            gold = sorted((item for item in question.evidence if item.page), key=lambda item: -item.grade)
            return _Setup(pages, tools, [View.of(pages.page(item.doc, item.page or 0)) for item in gold])
        if setting == "page":
            hits = pages.search(question.question, DEPTH, within=within)
            # A search within documents is filled up with pages that matched nothing, which must not count as found.
            return _Setup(pages, tools, ranking=[(hit.doc, hit.page) for hit in hits if hit.score or not within.docs])
        chunks = baselines.search("text", question.question, 5 * DEPTH, within=within)
        ranking = list(dict.fromkeys((hit.doc, hit.page) for hit in chunks))[:DEPTH]
        return _Setup(FigureCrops(pages), tools, ranking=ranking)

    def _searcher(self, plan: Plan) -> Searcher:
        corpus, settings = plan.run.corpus, plan.settings
        make = partial(Searcher, Corpus(corpus), settings, only=plan.docs)
        return self._shared(make, corpus, settings.search, settings.embedder, hash(plan.docs))

    def _shared[Thing](self, make: Callable[[], Thing], *identity: object) -> Thing:
        with self._lock:
            if (key := repr(identity)) not in self._opened:
                self._opened[key] = make()
            return self._opened[key]
