"""Drafts a question from one candidate and runs the filters on it, noting the first that it fails."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import TypeAdapter

from drpixel.agent import View
from drpixel.agent.page_images import picture
from drpixel.agent.trajectory import Display
from drpixel.config import Settings
from drpixel.corpus.store import Corpus
from drpixel.documents.layout.boxes import padded
from drpixel.errors import DrpixelError, UsageError
from drpixel.evaluation.judge import Case, Judge, rubric_of
from drpixel.evaluation.match import matches
from drpixel.index.regions import regions_of
from drpixel.models.chat import ChatError, open_chat
from drpixel.questions.candidates import prose_of, summary_of
from drpixel.questions.filters import stands_alone, telling_prose
from drpixel.questions.sampling import Task
from drpixel.questions.writer import Malformed, QuestionWriter
from drpixel.retrieval.search import Searcher
from drpixel.runtime.job import ItemResult
from drpixel.runtime.limits import Pace

Filter = Literal["has_facts", "stands_alone", "not_closed_book", "answerable_from_page", "not_in_prose"]

_REGION_SIDE = 1024  # pixels
_MARGIN = 0.01  # of the page


@dataclass(frozen=True)
class Attempt:
    question: str = ""
    answer: str = ""
    fell_at: Filter | None = None
    malformed: str = ""
    tokens: int = 0


ATTEMPT = TypeAdapter(Attempt)


class Drafter:
    """The work of one actor: called with a candidate's task, it gives the attempt to store."""

    def __init__(self, uri: str, settings: Settings, pace: Pace) -> None:
        self.corpus, self.model = Corpus(uri), open_chat(settings.reader, pace)
        self.pages = Searcher(self.corpus, replace(settings, embedder=None))
        self.display = Display(settings.agent.max_pixels, settings.agent.max_side, zoom_side=_REGION_SIDE)
        judge = settings.judge
        self.judge = Judge(open_chat(judge, pace), rubric_of(judge), judge.votes) if judge.model else None

    def __call__(self, task: Task) -> ItemResult:
        writer = QuestionWriter(self.model)
        try:
            attempt = self._attempt(task, writer)
        except Malformed as error:
            attempt = Attempt(malformed=str(error))
        except UsageError:
            raise
        except DrpixelError as error:
            return ItemResult(error=str(error), tokens=writer.usage.total)
        attempt = replace(attempt, tokens=writer.usage.total)
        return ItemResult(ATTEMPT.dump_json(attempt).decode(), tokens=attempt.tokens)

    def _attempt(self, task: Task, writer: QuestionWriter) -> Attempt:
        document, candidate = task.document, task.candidate
        page = View(document.doc, document.source, candidate.page, document.content)
        box = padded(candidate.box, _MARGIN)
        drawn = candidate.modality in ("figure", "equation")  # a text layer garbles formulas
        facts = writer.facts(candidate, picture(self.pages, replace(page, box=box), self.display) if drawn else None)
        if not facts:
            return Attempt(fell_at="has_facts")
        layout = regions_of(self.corpus, document.serial)
        draft = writer.draft(document.title, summary_of(layout), facts)
        question, gold = draft.question, draft.answer

        def is_answered(*, page: bytes | None = None, prose: str = "") -> bool:
            answer = writer.answer(question, page=page, prose=prose)
            if self.judge is None:
                return matches(gold, answer, question)
            verdict = self.judge(Case(question, gold, answer))
            writer.usage += verdict.usage
            if verdict.score is None:
                raise ChatError(verdict.error)
            return verdict.score == 1

        prose = "" if candidate.modality == "text" else telling_prose(question, gold, candidate.page, prose_of(layout))
        filters: dict[Filter, Callable[[], bool]] = {
            "stands_alone": lambda: stands_alone(question, gold),
            "not_closed_book": lambda: not is_answered(),
            "answerable_from_page": lambda: is_answered(page=picture(self.pages, page, self.display)),
            "not_in_prose": lambda: not (prose and is_answered(prose=prose)),
        }
        return Attempt(question, gold, next((name for name, passes in filters.items() if not passes()), None))
