"""From one lead to a question that has passed the four filters, or to the stage at which it fell."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import TypeAdapter

from drpixel.agent import View
from drpixel.agent.pictures import picture
from drpixel.agent.trajectory import Display
from drpixel.config import Settings
from drpixel.corpus.regions import regions_of
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError, UsageError
from drpixel.evaluation.job import Finished
from drpixel.evaluation.judge import Case, Judge, rubric_of
from drpixel.evaluation.limits import Endpoints
from drpixel.evaluation.match import matches
from drpixel.models.chat import ChatError
from drpixel.questions.author import Author, Malformed
from drpixel.questions.filters import stands_alone, telling_prose
from drpixel.questions.leads import prose_of, summary_of
from drpixel.questions.sampling import Task
from drpixel.retrieval.search import Searcher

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


@dataclass(frozen=True)
class Workshop:
    corpus: Corpus
    pages: Searcher
    display: Display
    judge: Judge | None

    def attempt(self, task: Task, author: Author) -> Attempt:
        document, lead = task.document, task.lead
        page = View(document.doc, document.source, lead.page, document.content)
        left, top, right, bottom = lead.box
        box = max(0, left - _MARGIN), max(0, top - _MARGIN), min(1, right + _MARGIN), min(1, bottom + _MARGIN)
        drawn = lead.modality in ("figure", "equation")  # a text layer garbles formulas
        facts = author.facts(lead, picture(self.pages, replace(page, box=box), self.display) if drawn else None)
        if not facts:
            return Attempt(fell_at="has_facts")
        layout = regions_of(self.corpus, document.serial)
        draft = author.draft(document.title, summary_of(layout), facts)
        question, gold = draft.question, draft.answer

        def is_answered(*, page: bytes | None = None, prose: str = "") -> bool:
            answer = author.answer(question, page=page, prose=prose)
            if self.judge is None:
                return matches(gold, answer, question)
            verdict = self.judge(Case(question, gold, answer))
            author.usage += verdict.usage
            if verdict.score is None:
                raise ChatError(verdict.error)
            return verdict.score == 1

        prose = "" if lead.modality == "text" else telling_prose(question, gold, lead.page, prose_of(layout))
        filters: dict[Filter, Callable[[], bool]] = {
            "stands_alone": lambda: stands_alone(question, gold),
            "not_closed_book": lambda: not is_answered(),
            "answerable_from_page": lambda: is_answered(page=picture(self.pages, page, self.display)),
            "not_in_prose": lambda: not (prose and is_answered(prose=prose)),
        }
        return Attempt(question, gold, next((name for name, passes in filters.items() if not passes()), None))


def start_drafting(uri: str, settings: Settings, models: Endpoints) -> Callable[[Task], Finished]:
    corpus, model, judge = Corpus(uri), models.open(settings.reader), settings.judge
    workshop = Workshop(
        corpus,
        Searcher(corpus, replace(settings, embedder=None)),
        Display(settings.agent.max_pixels, settings.agent.max_side, zoom_side=_REGION_SIDE),
        Judge(models.open(judge), rubric_of(judge), judge.votes) if judge.model else None,
    )

    def draft(task: Task) -> Finished:
        author = Author(model)
        try:
            attempt = workshop.attempt(task, author)
        except Malformed as error:
            attempt = Attempt(malformed=str(error))
        except UsageError:
            raise
        except DrpixelError as error:
            return (task.key, str(error), ""), author.usage
        attempt = replace(attempt, tokens=author.usage.input_tokens + author.usage.output_tokens)
        return (task.key, "", ATTEMPT.dump_json(attempt).decode()), author.usage

    return draft
