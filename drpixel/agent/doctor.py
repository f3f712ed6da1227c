"""Checks that the parts which a question needs really work."""

import random
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from PIL import Image, ImageDraw

from drpixel.agent.page_images import fit, to_png
from drpixel.agent.trajectory import Display
from drpixel.config import Settings
from drpixel.config.agent import AgentSettings
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError
from drpixel.models.chat import ChatModel, Message, open_chat
from drpixel.retrieval.search import Searcher


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


def examine(corpus: Corpus, settings: Settings) -> Iterator[Check]:
    model = cache(lambda: open_chat(settings.reader))
    yield _check("corpus", lambda: _probe_corpus(corpus, settings))
    yield (reader := _check("reader", lambda: _probe_reader(model())))
    if reader.ok:
        yield (vision := _check("vision", lambda: _probe_vision(model())))
        if vision.ok and settings.reader.base_url:
            yield _check("context", lambda: _probe_context(model(), settings.agent))


def _check(name: str, probe: Callable[[], str]) -> Check:
    try:
        return Check(name, True, probe())
    except DrpixelError as error:
        return Check(name, False, str(error))


def _probe_corpus(corpus: Corpus, settings: Settings) -> str:
    facts = corpus.status()
    if not facts["contents"]:
        raise DrpixelError(f"The corpus at {corpus.uri} has no documents; add some with `drpixel ingest`.")
    searcher, first = Searcher(corpus, settings), facts["contents"][0]
    page = searcher.page(first["doc"], 1)
    query = page.text[:300].strip()
    if not searcher.search(query or "page", 1) and re.search(r"\w{4}", query):
        raise DrpixelError(f"A search does not find {first['doc']} by its own words; run `drpixel reindex`.")
    failed = f"; {len(facts['failed'])} files failed (see `drpixel status`)" if facts["failed"] else ""
    return f"{facts['documents']} documents and {facts['pages']} pages at {corpus.uri} can be searched{failed}."


def _probe_reader(model: ChatModel) -> str:
    started = time.monotonic()
    if not model.reply([Message("user", ("Say hello in one word.",))]).text:
        raise DrpixelError(f"{model.settings.model} sent an empty reply; try a higher reader.max_tokens.")
    where = "at the endpoint" if model.settings.base_url else "in this process"
    return f"{model.settings.model} replied {where} in {time.monotonic() - started:.1f} s."


def _probe_vision(model: ChatModel) -> str:
    """Checks that the model reads a random number from an image. Some servers drop images without an error."""
    number = str(random.randrange(1000, 10_000))
    reply = model.reply(
        [Message("user", (_card(number, (512, 512)), "What number is in the image? Give only the number."))]
    )
    if number not in re.sub(r"[, ]", "", reply.conclusion):
        raise DrpixelError(
            f"Shown an image of the number {number}, the model replied {reply.conclusion[:80]!r}; "
            "choose a model and a server that take images."
        )
    return "The model read a random number from an image."


def _probe_context(model: ChatModel, settings: AgentSettings) -> str:
    """Checks that the first page is still seen after three searches. Ollama cuts a prompt without an error."""
    number, display = str(random.randrange(1000, 10_000)), Display(settings.max_pixels, settings.max_side)
    first, other = (fit(_card(text, (1275, 1650)), display) for text in (number, "-"))
    pages = min(settings.max_images, 3 * settings.pages_per_search)
    messages = [
        Message("user", (first, "This is the first page.")),
        Message("assistant", ("I have it.",)),
        Message("user", (*[other] * (pages - 1), "What number is on the first page? Give only the number.")),
    ]
    reply = model.reply(messages)
    if number not in re.sub(r"[, ]", "", reply.conclusion):
        raise DrpixelError(
            f"Sent {pages} pages, the model could not read the first; give the server a longer context, "
            "for Ollama with OLLAMA_CONTEXT_LENGTH=65536."
        )
    return f"The model read the first of {pages} pages, in a prompt of {reply.usage.input_tokens:,} tokens."


def _card(text: str, size: tuple[int, int]) -> bytes:
    card = Image.new("RGB", size, "white")
    ImageDraw.Draw(card).text((size[0] // 2, size[1] // 2), text, fill="black", anchor="mm", font_size=size[0] // 4)
    return to_png(card)
