"""The HTTP API under /api."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated, cast

from fastapi import APIRouter, Depends, Query, Request, Response
from sse_starlette import EventSourceResponse

from drpixel.documents.page import Box
from drpixel.errors import DrpixelError, UsageError
from drpixel.service.backend import Backend, begin, final
from drpixel.service.corpus_operations import CorpusOperations
from drpixel.service.episode_events import Question
from drpixel.service.schemas import (
    MAX_WIDTH,
    Answer,
    AskRequest,
    DocumentList,
    Event,
    Name,
    PageDetail,
    PageHit,
    Problem,
    SearchRequest,
)

router = APIRouter(prefix="/api", tags=["drpixel"])


async def _backend(request: Request) -> Backend:
    return request.app.state.backend


Served = Annotated[Backend, Depends(_backend)]


@router.post("/search")
async def search(body: SearchRequest, backend: Served) -> list[PageHit]:
    """The best pages for words, an image or both."""
    return await backend.call(CorpusOperations.find, body.query, body.k, body.image(), body.within())


@router.post("/ask", response_model=Answer, responses={200: {"content": {"text/event-stream": {}}}})
async def ask(body: AskRequest, backend: Served) -> Response | Answer:
    """Researches a question, as events: `start`, each turn's `delta`s and `step`, then `answer` or `error`.

    Closing the connection cancels the episode.
    """
    events = await begin(backend, Question(body.question, body.image(), body.within()))
    return EventSourceResponse(_server_sent_events(events), sep="\n") if body.stream else await final(events)


async def _server_sent_events(events: AsyncGenerator[Event]) -> AsyncIterator[dict[str, str]]:
    try:
        async with aclosing(events):
            async for event in events:
                yield {"event": event.event, "data": event.model_dump_json()}
    except DrpixelError as error:
        yield {"event": "error", "data": Problem(error=str(error)).model_dump_json()}


@router.get("/documents")
async def documents(
    backend: Served,
    containing: Annotated[Name, Query(description="Part of the id or the title, in any case.")] = "",
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=0, le=1000)] = 100,
) -> DocumentList:
    """The documents, in the order of their ids."""
    return await backend.call(CorpusOperations.documents, containing, offset, limit)


@router.get("/page")
async def page(doc: Name, page: int, backend: Served) -> PageDetail:
    """A page's text, and the length of its document."""
    return await backend.call(CorpusOperations.detail, doc, page)


@router.get("/image", response_class=Response, responses={200: {"content": {"image/png": {}, "image/webp": {}}}})
async def image(
    doc: Name,
    page: int,
    request: Request,
    backend: Served,
    width: Annotated[int | None, Query(ge=16, le=MAX_WIDTH, description="Shrinks it to this many pixels.")] = None,
    box: Annotated[str, Query(description="A region: `left,top,right,bottom`, each from 0 to 1.")] = "",
    version: Annotated[str, Query(description="The document's. It makes the reply cacheable for good.")] = "",
) -> Response:
    """A page as its stored PNG, or with `width` or `box` as WebP."""
    data, current = await backend.call(CorpusOperations.picture, doc, page, width, _box(box) if box else None)
    lifetime = "max-age=31536000, immutable" if version == current else "no-cache"
    headers = {"ETag": f'"{current}"', "Cache-Control": f"private, {lifetime}"}
    if headers["ETag"] in request.headers.get("If-None-Match", ""):
        return Response(None, 304, headers)
    return Response(data, 200, headers, "image/webp" if width or box else "image/png")


def _box(text: str) -> Box:
    with suppress(ValueError):
        left, top, right, bottom = edges = tuple(map(float, text.split(",")))
        if 0 <= left < right <= 1 and 0 <= top < bottom <= 1:
            return cast(Box, edges)
    raise UsageError("A box is left,top,right,bottom, each from 0 to 1, as in 0.5,0,1,0.5.")
