"""What clients send and receive, with the limits on it."""

import base64
import io
from typing import Annotated, Literal
from urllib.parse import urlencode

from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, computed_field

from drpixel.agent.question import MAX_QUESTION
from drpixel.agent.trajectory import Action, Status
from drpixel.documents.page import Box
from drpixel.errors import UsageError
from drpixel.models.chat import Usage
from drpixel.models.images import FORMATS
from drpixel.retrieval.hits import Filter
from drpixel.retrieval.search import MAX_QUERY_CHARACTERS

MAX_BODY_BYTES = 16 << 20
MAX_IMAGE_PIXELS = 25_000_000
MAX_K = 100
MAX_WIDTH = 2000

Name = Annotated[str, Field(max_length=1000)]
Query = Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS)]


class Problem(BaseModel):
    error: str


class Narrowed(BaseModel):
    model_config = ConfigDict(extra="forbid")

    image_b64: str | None = Field(None, description="An image of up to 25 megapixels, in base64 or as a data: URL.")
    docs: list[Name] = Field([], max_length=1000, description="Only in these documents.")
    categories: list[Name] = Field([], max_length=200, description="Only in these arXiv categories.")
    author: Name = Field("", description="Only by an author whose name contains this.")
    title: Name = Field("", description="Only where the title contains this.")
    since: Name = Field("", description="Only from this date on: 2024, 2024-05 or 2024-05-31.")
    until: Name = Field("", description="Only up to this date.")

    def within(self) -> Filter:
        return Filter(tuple(self.docs), tuple(self.categories), self.author, self.title, self.since, self.until)

    def image(self) -> bytes | None:
        return None if self.image_b64 is None else sent_image(self.image_b64)


class SearchRequest(Narrowed):
    query: Query = ""
    k: int = Field(10, ge=1, le=MAX_K)


class AskRequest(Narrowed):
    question: str = Field(max_length=MAX_QUESTION)
    stream: bool = Field(True, description="If false, the reply is the answer alone, as JSON.")


class PageRef(BaseModel):
    doc: str
    source: str
    page: int = Field(description="From 1.")
    version: str = Field(description="Changes when the document does.")

    @computed_field(description="The page's PNG. Add `&width=` for a thumbnail.")  # type: ignore[prop-decorator]
    @property
    def image(self) -> str:
        return f"/api/image?{urlencode({'doc': self.doc, 'page': self.page, 'version': self.version})}"


class PageHit(PageRef):
    score: float
    title: str


class PageDetail(PageRef):
    title: str
    pages: int = Field(description="Of the document.")
    text: str


class DocumentEntry(PageRef):
    """A document, and its first page."""

    title: str
    pages: int
    authors: list[str]
    date: str


class DocumentList(BaseModel):
    total: int = Field(description="Documents that match.")
    pages: int = Field(description="In those documents.")
    documents: list[DocumentEntry]


class Seen(PageRef):
    """A page, or a region of one, that was put before the model."""

    box: Box | None = Field(description="Left, top, right and bottom, from 0 to 1.")
    paper: str = Field("", description="In a citation of an arXiv paper: its title, authors, date and categories.")


class Passage(Seen):
    """A page, and the part of it that matches the question best."""

    text: str


class Started(BaseModel):
    event: Literal["start"] = "start"
    model: str


class Words(BaseModel):
    """New words of the turn under way. They are a draft, which the next `step` or the `answer` replaces."""

    event: Literal["delta"] = "delta"
    kind: Literal["reasoning", "answer", "status", "reset"] = Field(
        description="`status` says that the model is slow or is asked again; `reset` takes back the turn's words."
    )
    text: str


class StepTaken(BaseModel):
    event: Literal["step"] = "step"
    thought: str
    action: Action | None
    searched: bool
    pages: list[Seen]
    note: str = Field(description="What the tool or the loop told the model.")
    usage: Usage


class Answer(BaseModel):
    event: Literal["answer"] = "answer"
    answer: str = Field(description="With the status `not_found`, what the model found instead, if anything.")
    status: Status
    error: str = Field(description="Why there is no answer, unless the status is `answered`.")
    citations: list[Seen]
    closest: list[Passage] = Field(description="With the status `unsure`, the best pages to read yourself.")
    parts: list[str | int] = Field(description="The answer's text, with the index of each citation where it belongs.")
    steps: list[StepTaken]
    usage: Usage
    seconds: float


Event = Started | Words | StepTaken | Answer


def version_of(content: str) -> str:
    return content[:16]


def sent_image(encoded: str) -> bytes:
    """Decodes a base64 image. Only its header is parsed, so too many pixels are refused before they take memory."""
    try:
        data = base64.b64decode(encoded.partition(",")[2] if encoded.startswith("data:") else encoded)
        width, height = Image.open(io.BytesIO(data), formats=FORMATS).size
    except Image.DecompressionBombError:
        width = height = MAX_IMAGE_PIXELS
    except OSError, ValueError:
        raise UsageError(
            "Send the image itself in base64, as a PNG, JPEG, TIFF, WebP, GIF or BMP; no URL or path is fetched."
        ) from None
    if width * height > MAX_IMAGE_PIXELS:
        raise UsageError(f"The image has more than {MAX_IMAGE_PIXELS:,} pixels; send a smaller one.")
    return data
