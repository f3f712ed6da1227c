"""The agent as a model behind OpenAI's chat API. Its steps are the model's reasoning."""

import json
import secrets
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from sse_starlette import EventSourceResponse

from drpixel.agent.streaming import rest_of
from drpixel.agent.trajectory import ANSWER
from drpixel.errors import DrpixelError, UsageError
from drpixel.service.backend import begin, final
from drpixel.service.episode_events import Question
from drpixel.service.event_text import answer_text, step_text
from drpixel.service.http_errors import problem_body, status_of
from drpixel.service.routes import Served
from drpixel.service.schemas import Answer, Event, Started, StepTaken, Words, sent_image

router = APIRouter(prefix="/v1", tags=["Chat"])

MODEL = "drpixel"


class ImageUrl(BaseModel):
    url: str = Field(description="A data: URL. No other is fetched.")


class ContentPart(BaseModel):
    type: str
    text: str = ""
    image_url: ImageUrl | None = None


class ChatMessage(BaseModel):
    role: str
    content: str | list[ContentPart] | None = None

    def parts(self) -> list[ContentPart]:
        return [ContentPart(type="text", text=self.content)] if isinstance(self.content, str) else self.content or []

    def text(self) -> str:
        return "\n".join(part.text for part in self.parts() if part.text)


class StreamOptions(BaseModel):
    include_usage: bool = False


class ChatRequest(BaseModel):
    """Other fields, such as the temperature, are ignored."""

    model: str = MODEL
    messages: list[ChatMessage] = Field(min_length=1, max_length=1000, description="The last one is the question.")
    stream: bool | None = False
    stream_options: StreamOptions | None = None


@router.get("/models")
async def models() -> dict[str, Any]:
    """The one model: the agent."""
    return {"object": "list", "data": [{"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}]}


@router.post("/chat/completions")
async def completions(body: ChatRequest, backend: Served) -> Response:
    """The answer with its sources as `content`, and the research as `reasoning_content`."""
    events = await begin(backend, _question(body.messages))
    head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": MODEL}
    if body.stream:
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return EventSourceResponse(_chunks(events, head, with_usage), sep="\n")
    answer = await final(events)
    reasoning = "\n\n".join(filter(None, map(step_text, answer.steps)))
    message = {"role": "assistant", "content": answer_text(answer), "reasoning_content": reasoning}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return JSONResponse(head | {"object": "chat.completion", "choices": [choice], "usage": _usage(answer)})


def _question(messages: list[ChatMessage]) -> Question:
    *earlier, last = messages
    if last.role != "user":
        raise UsageError("The last message must be the user's question.")
    images = [part.image_url.url for part in last.parts() if part.image_url]
    if len(images) > 1 or any(part.type != "text" and not part.image_url for part in last.parts()):
        raise UsageError("A question may hold text and one image; add documents with `drpixel ingest`.")
    history = "\n".join(f"{message.role}: {text}" for message in earlier if (text := message.text()))
    return Question(last.text(), sent_image(images[0]) if images else None, history=history)


async def _chunks(events: AsyncGenerator[Event], head: dict[str, Any], with_usage: bool) -> AsyncIterator[str]:
    head = head | {"object": "chat.completion.chunk"}

    def chunk(finish_reason: str | None = None, **delta: str) -> str:
        return json.dumps(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    reasoning = content = ""  # what has been sent of this turn's, which a chat cannot take back
    try:
        async with aclosing(events):
            async for event in events:
                if isinstance(event, Started):
                    yield chunk(role="assistant", content="")
                elif isinstance(event, Answer):
                    yield chunk(content=rest_of(answer_text(event), content))
                    yield chunk("stop")
                    if with_usage:
                        yield json.dumps(head | {"choices": [], "usage": _usage(event)})
                elif isinstance(event, Words) and event.kind == "answer":
                    content += event.text
                    yield chunk(content=event.text)
                elif isinstance(event, Words) and event.kind == "reasoning":
                    reasoning += event.text
                    yield chunk(reasoning_content=event.text)
                else:
                    text = rest_of(step_text(event), reasoning) if isinstance(event, StepTaken) else f"\n{event.text}"
                    if text or reasoning:
                        yield chunk(reasoning_content=f"{text}\n\n")
                    reasoning = ""
                    if content and _withdraws_draft(event):
                        yield chunk(content="\n\n(That was a draft. The answer and its sources follow.)\n\n")
                        content = ""
    except DrpixelError as error:
        yield json.dumps(problem_body("/v1/", status_of(error), str(error)))
    yield "[DONE]"


def _withdraws_draft(event: Words | StepTaken) -> bool:
    """Whether what looked like the answer was not: the reply began anew, made a call, or was sent back."""
    return event.kind == "reset" if isinstance(event, Words) else not event.action or event.action.name != ANSWER


def _usage(answer: Answer) -> dict[str, Any]:
    usage = answer.usage
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
    }
