"""The search protocol of the paper's own code, so that its harness runs against this server unchanged."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pybase64
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from drpixel.config.corpus import RenderSettings
from drpixel.errors import UsageError
from drpixel.retrieval.baselines import FigureCrops
from drpixel.retrieval.remote import MAX_K
from drpixel.service.corpus_operations import CorpusOperations
from drpixel.service.routes import Served
from drpixel.service.schemas import Name, Query

router = APIRouter(tags=["The paper's protocol"])

Hits = list[dict[str, Any]]  # an image stays bytes until the reply is written


def _pages(operations: CorpusOperations, query: str, k: int) -> Hits:
    hits = operations.search(query, k)
    images = operations.snapshot().page_images([(hit.doc, hit.page) for hit in hits])
    return [
        {"doc": hit.doc, "score": hit.score, "page_idx": hit.page - 1, "image_b64": image}
        for hit, image in zip(hits, images, strict=True)
    ]


def _chunks(operations: CorpusOperations, query: str, k: int) -> Hits:
    return [
        {"doc": hit.doc, "score": hit.score, "page_idx": hit.page - 1, "chunk_idx": hit.index, "text": hit.text}
        for hit in operations.baselines.search("text", query, k)
    ]


def _figures(operations: CorpusOperations, query: str, k: int) -> Hits:
    cut = partial(FigureCrops(operations).zoom, max_pixels=RenderSettings.max_pixels)
    return [
        {"doc": hit.doc, "score": hit.score, "page_idx": hit.page - 1, "image_b64": cut(hit.doc, hit.page, hit.box)}
        for hit in operations.baselines.search("figure", query, k)
        if hit.box
    ]


PARADIGMS: dict[str, Callable[[CorpusOperations, str, int], Hits]] = {
    "page": _pages,
    "text": _chunks,
    "figure": _figures,
}


def paradigms(operations: CorpusOperations) -> list[str]:
    """The paradigms (page, text, figure) that this corpus can serve. Raises if it cannot be read."""
    return ["page", *operations.baselines.kinds()]


def reference_hits(operations: CorpusOperations, paradigm: str, query: str, k: int) -> Hits:
    if paradigm not in PARADIGMS:
        raise UsageError(f"There is no paradigm {paradigm!r}; this server has {', '.join(paradigms(operations))}.")
    if not query.strip():
        raise UsageError("The query is empty.")
    return [hit | {"corpus": "drpixel"} for hit in PARADIGMS[paradigm](operations, query, k)]


class ReferenceSearch(BaseModel):
    paradigm: Name = Field("page", description="One of those that /health lists.")
    query: Query
    k: int = Field(3, ge=1, le=MAX_K)


class ReferenceHit(BaseModel):
    doc: str
    corpus: str
    score: float
    page_idx: int = Field(description="From 0.")
    image_b64: str | None = Field(None, description="A PNG of the page or the figure.")
    chunk_idx: int | None = Field(None, description="Of a text hit: its place in the document, from 0.")
    text: str | None = None


class ReferenceHits(BaseModel):
    hits: list[ReferenceHit]


class Health(BaseModel):
    ok: bool
    paradigms: list[str]
    max_k: int


@router.post("/search", response_model=ReferenceHits)
async def search(body: ReferenceSearch, backend: Served) -> Response:
    """The best pages, with their images. The reply is not compressed, as its PNGs already are."""
    hits = await backend.call(reference_hits, body.paradigm, body.query, body.k)
    for hit in hits:
        if "image_b64" in hit:
            hit["image_b64"] = pybase64.b64encode(hit["image_b64"])
    return Response(to_json({"hits": hits}), media_type="application/json")


@router.get("/health")
async def health(backend: Served) -> Health:
    """Answers if a retriever can read the corpus. It needs no key."""
    return Health(ok=True, paradigms=await backend.call(paradigms), max_k=MAX_K)
