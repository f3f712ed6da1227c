"""The guided policy, for a model too small to plan: rules choose where to look, and the model only reads.

It searches for the question, and has the model read the regions that match best, one a turn. It answers with the
first reading that is good evidence, and else ends unsure.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from drpixel.agent.conversation import SAMPLE, Pictures, reading
from drpixel.agent.page_images import picture
from drpixel.agent.policies.guided.evidence import LIKELY, Printed, agreed_answer, is_about_the_question, sure_answer
from drpixel.agent.policies.guided.question_kinds import need_beyond_one_fact
from drpixel.agent.policies.guided.region_ranking import Match, best_regions, coverage
from drpixel.agent.tags import NOT_FOUND, as_text
from drpixel.agent.tools import Tool
from drpixel.agent.trajectory import ANSWER, Action, Doubt, Reading, Step, Trajectory, View
from drpixel.config.agent import AgentSettings
from drpixel.documents.ocr import read_lines
from drpixel.documents.page import Box
from drpixel.models.chat import ChatModel, Decoding, Message
from drpixel.models.span_reader import Span, best_span
from drpixel.retrieval.hits import Retriever

_MOST_READINGS = 3
_LEAST_MATCH, _BEST_MATCH = 0.6, 0.95  # of a region that is read; of one whose reading may stand alone
_NO_COVERAGE, _FULL_COVERAGE = 0.35, 0.7  # the share of the question's words that the pages found have
_SURE_OF_IMAGE = 0.6
_PASSAGE = 400  # characters of each closest page that are shown
_READ = Decoding(max_tokens=48, logprobs=True)


@dataclass(frozen=True)
class _Place:
    """Something to read: a view, a region of it, or with neither the question alone."""

    view: View | None = None
    box: Box | None = None  # to zoom on first
    printed: Printed = Printed("", "")  # noqa: RUF009
    span: Span | None = None  # the text's own answer, if it is worth comparing
    may_stand_alone: bool = False


class GuidedPolicy:
    notices = "notice.jinja"

    def __init__(self, model: ChatModel, retriever: Retriever, tools: Sequence[Tool], settings: AgentSettings) -> None:
        self._model, self._retriever, self._settings = model, retriever, settings
        self._places: Iterator[_Place] | None = None
        self._zoomed: _Place | None = None
        self._closest: dict[str, View] = {}
        self._reason = "Nothing that it read could be confirmed on the page."

    def prepare(self, episode: Trajectory) -> Trajectory:
        """Sizes images for SmolVLM: three of its tiles across a page, and two across a region."""
        side = episode.display.max_side
        return replace(episode, display=replace(episode.display, max_side=min(side, 1536), zoom_side=min(side, 1024)))

    @staticmethod
    def request(episode: Trajectory, turn: int, pictures: Pictures) -> list[Message]:
        step, views = episode.steps[turn], episode.views
        return reading(episode, [views[name] for name in step.in_view], pictures) if step.reading else []

    @staticmethod
    def wording(tools: Sequence[Tool], settings: AgentSettings, given: bool) -> list[object]:
        return [reading(SAMPLE, SAMPLE.views.values(), lambda view: b"")]

    def draft(self, text: str) -> tuple[str, str]:
        return "", ""  # a reading is no answer until it is confirmed

    def turn(self, episode: Trajectory, tools: Sequence[Tool], may_answer: bool) -> list[Step]:
        return [self._next_step(episode, tools)]

    def _next_step(self, episode: Trajectory, tools: Sequence[Tool]) -> Step:
        used = {step.action.name for step in episode.searches if step.action}
        if search := next((tool for tool in tools if tool.is_search and tool.name not in used), None):
            return Step("", Action(search.name, as_text(episode.question)))
        can_zoom, step = any(tool.name == "zoom" for tool in tools), Step("", None)
        if self._places is None:
            self._places = self._plan(episode, can_zoom)
            if (place := next(self._places, None)) and place.box:
                return self._zoom(step, place)
        else:
            result = episode.steps[-1].result
            place = replace(self._zoomed, view=result.views[0]) if self._zoomed and result and result.views else None
        if place and (step := self._read(episode, place)).action:
            return step
        if can_zoom and (place := next(self._places, None)):
            return self._zoom(step, place)
        if not place and not self._closest and not step.reading:
            return Step("No page has enough of the question's words.", Action(ANSWER, NOT_FOUND))
        return replace(step, action=Action(ANSWER, "UNSURE"), doubt=Doubt(self._reason, tuple(self._closest.values())))

    def _zoom(self, step: Step, place: _Place) -> Step:
        self._zoomed = place
        return replace(
            step, action=Action("zoom", " ".join(map(str, [place.view and place.view.id, *(place.box or ())])))
        )

    def _plan(self, episode: Trajectory, can_zoom: bool) -> Iterator[_Place]:
        """The places that are worth reading, best first. Notes the closest pages on the way."""
        question, views = episode.question, list(episode.views.values())
        if not views:  # with no tool to search, the model answers from memory
            yield from [_Place()] * bool(episode.image or not episode.searches)
            return
        pages = [self._retriever.page(view.doc, view.page) for view in views]
        covered = coverage(question, pages) if episode.searches else 1
        if episode.image and covered < _FULL_COVERAGE:
            yield _Place()
            return
        if covered < _NO_COVERAGE:
            return
        matches = best_regions(question, pages, views)
        for match in matches:
            view = views[match.page]
            self._closest.setdefault(view.id, replace(view, box=match.region.box, text=match.region.text[:_PASSAGE]))
        if need := need_beyond_one_fact(question):
            self._reason = f"It can only look up one fact, and this question needs {need}."
            return
        for match in matches[:_MOST_READINGS]:
            view, page = views[match.page], pages[match.page]
            box, printed = (
                match.region.box if can_zoom and view.is_page else None,
                Printed(match.region.text, page.text, page.title),
            )
            if place := self._worth_reading(question, match, _Place(view, box, printed)):
                yield place

    def _worth_reading(self, question: str, match: Match, place: _Place) -> _Place | None:
        """The place, unless no reading of it could be accepted. The text model takes a tenth of a reading's time."""
        if match.match < _LEAST_MATCH:
            return None
        is_best, text_reader = match.match >= _BEST_MATCH, self._settings.text_reader
        place = replace(place, may_stand_alone=is_best and (match.region.kind != "text" or not text_reader))
        if text_reader and (match.region.kind == "text" or (is_best and match.region.kind == "table")):
            span = best_span(text_reader, question, match.region.text)
            in_place = match.region.kind == "table" or is_about_the_question(question, span, match.region.text)
            if span.probability >= LIKELY and in_place:
                return replace(place, span=span)
        return place if place.may_stand_alone else None

    def _read(self, episode: Trajectory, place: _Place) -> Step:
        """Has the model read that place. The step's action is the answer, if the reading is good evidence."""
        views, question = [place.view] if place.view else [], episode.question
        messages = reading(episode, views, lambda view: picture(self._retriever, view, episode.display))
        reply = self._model.reply(messages, _READ)
        if reply.lost_in_thought:  # a reasoning model needs room, and the odds of its reasoning say nothing
            whole = self._model.reply(messages)
            reply = replace(whole, usage=reply.usage + whole.usage)
        read = Reading(as_text(reply.conclusion).removesuffix("."), math.exp(sum(reply.logprobs)))
        answer = as_text(agreed_answer(question, read, place.span, place.printed)) if place.span else ""
        if not answer and place.may_stand_alone:
            images = messages[-1].images[bool(episode.image) :]
            answer = sure_answer(question, read, place.printed, lambda: _words_in(images))
        if not views and (not episode.image or read.confidence >= _SURE_OF_IMAGE):
            answer = read.text
        ids = tuple(view.id for view in views)
        thought = f"In {''.join(ids) or 'the question'} the model reads “{read.text}”"
        thought += f", {read.confidence:.0%} sure" * bool(reply.logprobs) + (
            "." if answer else "; that is not confirmed."
        )
        action = Action(ANSWER, " ".join([answer, *(f"[{name}]" for name in ids)])) if answer else None
        return Step(thought, action, reply.usage, ids, reading=read)


def _words_in(images: Sequence[bytes]) -> str:
    return " ".join(line.text for image in images for line in read_lines(image))
