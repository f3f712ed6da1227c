"""The record of an episode. It refers to pages and holds none of their pixels."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from drpixel.documents.page import Box, Page
from drpixel.errors import DrpixelError, require_format
from drpixel.models.chat import Usage
from drpixel.retrieval.hits import Hit

FORMAT = 2
ANSWER = "answer"

Status = Literal[
    "running",
    "answered",
    "not_found",  # the model says that the documents do not hold the answer
    "unsure",  # a guided model's readings are not good enough evidence for any answer
    "refused",  # by the model, or by its provider's content filter
    "out_of_tokens",  # its replies were cut off before they came to an action
    "out_of_turns",
    "no_valid_action",  # too many turns in a row were sent back
    "context_full",  # not even the question and the newest result fit
    "cancelled",
    "model_error",
    "search_error",
]


@dataclass(frozen=True)
class View:
    """Something for the model to read: a page's image, a region of it, or text from it."""

    doc: str
    source: str
    page: int
    content: str = ""  # the hash of the document's bytes
    box: Box | None = None
    text: str | None = None  # shown instead of an image
    id: str = ""  # P{call}_{rank}, given by the loop

    @staticmethod
    def of(page: Page) -> "View":
        return View(page.doc, page.source, page.page, page.content)

    @property
    def is_page(self) -> bool:
        return self.box is None and self.text is None


@dataclass(frozen=True)
class Action:
    name: str  # a tool's, or ANSWER
    argument: str


@dataclass(frozen=True)
class Result:
    views: tuple[View, ...] = ()
    hits: tuple[Hit, ...] = ()  # a search's ranking, with the pages that were passed over as already in view
    note: str = ""
    searched: bool = False  # set by the loop: the call counts against the search budget


@dataclass(frozen=True)
class Reading:
    """The answer that a guided model read from the views in its prompt, and its confidence."""

    text: str
    confidence: float


@dataclass(frozen=True)
class Doubt:
    """Why a guided model gives no answer, and where a person might look instead."""

    reason: str
    closest: tuple[View, ...] = ()  # the best pages, each with the box and the text of the passage that matched


@dataclass(frozen=True)
class Step:
    """One turn of the model, and what came back."""

    thought: str
    action: Action | None
    usage: Usage = field(default_factory=Usage)
    in_view: tuple[str, ...] = ()  # ids of the views that were in the request for this turn
    first_step: int = 0  # the steps before this one were left out of that request
    reading: Reading | None = None
    result: Result | None = None  # None for the final answer and for a turn that was sent back
    notice: str = ""  # a correction, or the order to answer now
    sent_back: bool = False
    doubt: Doubt | None = None  # on the last step of an episode that ends unsure
    cut_off: bool = False  # the reply ran out of tokens before it came to an action
    same_turn: bool = False  # a further call of the reply that made the step before it
    message: dict[str, Any] | None = None  # a reply with function calls, as its endpoint needs to see it again


@dataclass(frozen=True)
class Display:
    """The image size limits and the page numbering with which views were shown to the model."""

    max_pixels: int = 2_200_000
    max_side: int = 2000
    count_pages_from: int = 1
    zoom_side: int | None = None  # a lower max_side for regions
    restate_notes: bool = False  # where a view has left the context, the model's reasoning on it stands in its place


@with_config(ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", ser_json_inf_nan="constants"))
@dataclass(frozen=True)
class Trajectory:
    question: str
    system: str = ""
    image: bytes | None = None  # the question's own, as a PNG
    given: tuple[View, ...] = ()  # shown with the question
    steps: tuple[Step, ...] = ()
    status: Status = "running"
    answer: str = ""  # without citation marks; the last step's action has the text as written
    citations: tuple[View, ...] = ()  # one for each page
    error: str = ""
    model: str = ""
    style: str = "free"  # the name of its policy
    display: Display = Display()
    seed: int | None = None
    seconds: float = 0.0
    format: int = FORMAT

    @property
    def failed(self) -> bool:
        """Whether the episode ended in an outage, which says nothing about the question or the model's skill."""
        return self.status in ("model_error", "search_error")

    @property
    def obstacle(self) -> str:
        """The error, if the episode ended in an outage or the context was too small for any page; else empty."""
        return self.error if self.failed or (self.status == "context_full" and not self.shown) else ""

    @property
    def claim(self) -> str:
        """The answer to grade; empty unless the status is `answered`. The text of a `not_found` is no answer."""
        return self.answer if self.status == "answered" else ""

    @property
    def closest(self) -> tuple[View, ...]:
        """The pages that an unsure episode offers in place of an answer."""
        return doubt.closest if self.steps and (doubt := self.steps[-1].doubt) else ()

    @property
    def usage(self) -> Usage:
        return sum((step.usage for step in self.steps), Usage())

    @property
    def turns(self) -> list[Step]:
        """The steps that count against `max_turns`: all but the further calls that were refused."""
        return [step for step in self.steps if not (step.same_turn and step.sent_back)]

    @property
    def searches(self) -> list[Step]:
        return [step for step in self.steps if step.result and step.result.searched]

    @property
    def views(self) -> dict[str, View]:
        """The given views and those that tools returned, by id, oldest first."""
        results = (view for step in self.steps if step.result for view in step.result.views)
        return {view.id: view for view in (*self.given, *results)}

    @property
    def shown(self) -> dict[str, View]:
        """The views that the model has been shown, by id. Only these can be cited."""
        seen = {name for step in self.steps for name in step.in_view}
        return {name: view for name, view in self.views.items() if name in seen}

    def then(self, *steps: Step) -> "Trajectory":
        return replace(self, steps=(*self.steps, *steps))

    def to_json(self) -> str:
        return _JSON.dump_json(self).decode()

    @staticmethod
    def from_json(text: str | bytes) -> "Trajectory":
        try:
            require_format("This trajectory", _VERSION.validate_json(text).format, FORMAT)
            return _JSON.validate_json(text)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "record"
            raise DrpixelError(f"This is not a trajectory ({where}: {fault['msg']}).") from None


@dataclass(frozen=True)
class _Versioned:
    format: int = FORMAT


_JSON = TypeAdapter(Trajectory)
_VERSION = TypeAdapter(_Versioned)
