"""The corpus and the agent as MCP tools. Pages come back as images."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import aclosing, contextmanager
from importlib.metadata import version
from typing import Annotated

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from drpixel.agent.page_images import fit
from drpixel.agent.trajectory import Display
from drpixel.errors import DrpixelError
from drpixel.retrieval.hits import Filter
from drpixel.service.backend import Backend, begin
from drpixel.service.corpus_operations import CorpusOperations
from drpixel.service.episode_events import Question
from drpixel.service.event_text import answer_text, step_text
from drpixel.service.schemas import Answer, Name, PageRef, Query, StepTaken

_MAX_PAGES = 10
_INSTRUCTIONS = (
    "A collection of PDFs, served as page images. Use search and open_page to read pages yourself, "
    "figures and tables included, or ask to have a question researched for you. Pages count from 1."
)

Doc = Annotated[Name, Field(description="Only in the document with this id.")]


def mcp_server(backend: Backend) -> MCPServer[None]:
    server: MCPServer[None] = MCPServer(
        "drpixel", instructions=_INSTRUCTIONS, version=version("drpixel"), log_level=None
    )
    tool = server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)

    async def shown(pages: Sequence[PageRef]) -> list[str | Image]:
        found = await asyncio.gather(*(backend.call(_labelled_image, page.doc, page.page) for page in pages))
        return [part for label, png in found for part in (label, Image(data=png, format="png"))]

    @tool
    async def search(
        query: Query, k: Annotated[int, Field(ge=1, le=_MAX_PAGES)] = 3, doc: Doc = ""
    ) -> list[str | Image]:
        """Finds the k pages that best match the query, and shows them."""
        with _as_tool_error():
            hits = await backend.call(CorpusOperations.find, query, k, None, _only(doc))
            return await shown(hits) or ["No page matches."]

    @tool
    async def open_page(doc: Name, page: int) -> list[str | Image]:
        """Shows one page of a document, such as the one after a search result."""
        with _as_tool_error():
            label, png = await backend.call(_labelled_image, doc, page)
        return [label, Image(data=png, format="png")]

    @tool
    async def ask(question: str, context: Context, doc: Doc = "") -> list[str | Image]:
        """Has an agent search and read until it can answer. Shows the answer and the pages that it cites."""
        steps, reply = 0, []
        with _as_tool_error():
            async with aclosing(await begin(backend, Question(question, within=_only(doc)))) as events:
                async for event in events:
                    if isinstance(event, StepTaken):
                        await context.report_progress(steps := steps + 1, message=step_text(event))
                    elif isinstance(event, Answer):
                        reply = [answer_text(event), *await shown((event.citations or event.closest)[:_MAX_PAGES])]
        return reply

    return server


def _labelled_image(operations: CorpusOperations, doc: str, page: int) -> tuple[str, bytes]:
    snapshot = operations.snapshot()
    [png], document = snapshot.page_images([(doc, page)]), snapshot.document(doc)
    return f"doc={doc} page={page} of {document.pages}\n{document.title}".strip(), fit(png, Display())


def _only(doc: str) -> Filter:
    return Filter(docs=(doc,) if doc else ())


@contextmanager
def _as_tool_error() -> Iterator[None]:
    """Turns a DrpixelError into a ToolError. The SDK hides any other error's message from the client."""
    try:
        yield
    except DrpixelError as error:
        raise ToolError(str(error)) from None
