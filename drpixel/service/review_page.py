"""The page on which a person accepts, edits or rejects questions. It needs no Ray, and listens on loopback only."""

import threading
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, StringConstraints

from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError, NotFound
from drpixel.questions.question_set import Entry, QuestionSet, Review
from drpixel.service.access_control import AccessControl
from drpixel.service.http_errors import HANDLERS
from drpixel.service.listening import NO_TELEMETRY, WEB

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Decision(BaseModel):
    verdict: Literal["accept", "reject"]
    question: _Text
    answer: _Text


def review_app(questions: QuestionSet, corpus: str | None = None) -> FastAPI:
    """Builds the review page's app. `corpus` is by default the one that the questions were built from."""
    entries = {entry.id: entry for entry in questions.entries()}
    if not entries:
        raise DrpixelError(f"{questions.uri} holds no questions; make them with `drpixel questions --out DIR`.")
    drafted = {entry.id: (entry.question, entry.answer) for entry in questions.drafts().entries}
    store, deciding = Corpus(corpus or questions.drafts().corpus), threading.Lock()
    snapshot = Snapshot(store)  # a missing corpus should show now, and not in the browser
    questions.export()  # in case the last review was killed between a decision and its export
    app = FastAPI(openapi_url=None, exception_handlers=HANDLERS, telemetry=NO_TELEMETRY)
    app.mount("/static", StaticFiles(directory=WEB))
    app.add_middleware(AccessControl, digest=None)

    def find(id: str) -> Entry:
        if id not in entries:
            raise NotFound(f"There is no question {id}.")
        return entries[id]

    @app.get("/")
    def home() -> Response:
        return FileResponse(WEB / "review.html")

    @app.get("/api/questions")
    def listing() -> list[Entry]:
        return list(entries.values())

    @app.get("/api/questions/{id}/page")
    def page(id: str) -> Response:
        nonlocal snapshot
        entry, snapshot = find(id), snapshot if snapshot.is_current() else Snapshot(store)
        found = snapshot.page(entry.doc, entry.pages[0])
        if found.content != entry.content:
            raise NotFound(f"The document {entry.doc} has changed since this question was written.")
        return Response(found.image, media_type="image/png", headers={"Cache-Control": "private, max-age=600"})

    @app.post("/api/questions/{id}")
    def decide(id: str, decision: Decision) -> Entry:
        with deciding:
            after = replace(find(id), question=decision.question, answer=decision.answer)
            original = drafted[id] == (after.question, after.answer)
            review: Review = "rejected" if decision.verdict == "reject" else "accepted" if original else "edited"
            questions.decide(after := replace(after, review=review))
            entries[id] = after
        return after

    return app
