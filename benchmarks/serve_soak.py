"""Mixed load on every interface of `drpixel serve` while papers are ingested: any error, and its memory.

    python benchmarks/serve_soak.py PDFS [--minutes 10]

The reader is a scripted endpoint, so that many episodes run. The ingest has a Ray cluster of its own.
"""

import asyncio
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import openai
import psutil
import typer
from mcp import Client

import drpixel
from drpixel.runtime.cluster import cluster

sys.path.append(str(Path(__file__).parent.parent))
from tests.scripted import ScriptedEndpoint, answer, by_turn, call, search
from tests.service.server import Server, events, replicas, serve

WORDS = "retrieval query dense sparse ranking table recall language model passage training results figure".split()  # noqa: SIM905
SCRIPT = by_turn(search("main results"), call("zoom", "P0_0 0 0 1 0.5"), search("ablation"), answer("Yes [P0_0]."))
CLIENTS = 4
DEPLOYMENTS = ("gateway", "retriever", "agent")


def requests(server: Server) -> dict[Callable[[str], None], int]:
    """Each kind, with its weight. It raises unless the reply is right."""
    http, chat = server.http, openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0)

    def reference_search(query: str) -> None:
        assert len(http.post("/search", json={"query": query, "k": 3}).raise_for_status().json()["hits"]) == 3

    def search_and_view(query: str) -> None:
        hit = random.choice(http.post("/api/search", json={"query": query}).raise_for_status().json())
        http.get(hit["image"] + random.choice(("", "&width=320"))).raise_for_status()

    def documents(query: str) -> None:
        assert http.get("/api/documents").raise_for_status().json()["total"] > 0

    def metrics(query: str) -> None:
        http.get("/metrics").raise_for_status()

    def ask(query: str) -> None:
        with http.stream("POST", "/api/ask", json={"question": query}) as response:
            assert list(events(response.raise_for_status()))[-1]["citations"]

    def ask_and_leave(query: str) -> None:
        with http.stream("POST", "/api/ask", json={"question": query}) as response:
            assert next(events(response.raise_for_status()))["event"] == "start"

    def chat_stream(query: str) -> None:
        chunks = chat.chat.completions.create(model="x", messages=[{"role": "user", "content": query}], stream=True)
        assert "Yes [1]." in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    def mcp_search(query: str) -> None:
        async def use() -> None:
            async with Client(f"{server.url}/mcp") as client:
                assert not (await client.call_tool("search", {"query": query})).is_error

        asyncio.run(use())

    rare = (documents, metrics, ask, ask_and_leave, chat_stream, mcp_search)
    return {reference_search: 8, search_and_view: 6} | dict.fromkeys(rare, 1)


def megabytes(processes: list[psutil.Process]) -> float:
    """Their resident memory, without mapped files and Ray's object store, whose size is fixed."""
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            total += memory.rss - memory.shared
    return total / 1e6


def soak(server: Server, ingest: Callable[[Path], int], papers: list[Path], minutes: float, pause: float) -> bool:
    kinds, done = requests(server), threading.Event()
    sent: list[str] = []
    errors: list[str] = []

    def client() -> None:
        while not done.wait(random.expovariate(1 / pause)):
            [kind] = random.choices(list(kinds), list(kinds.values()))
            sent.append(kind.__name__)
            try:
                kind(" ".join(random.sample(WORDS, 4)))
            except Exception as error:
                errors.append(f"{kind.__name__}: {error!r}")

    def watch() -> None:
        print("minute  requests  errors  MB in all  " + "  ".join(DEPLOYMENTS), flush=True)
        while not done.wait(30):
            whole = megabytes([server.process, *server.process.children(recursive=True)])
            each = "  ".join(f"{megabytes(replicas(server.process, name)):{len(name)}.0f}" for name in DEPLOYMENTS)
            print(
                f"{(time.monotonic() - started) / 60:6.1f}  {len(sent):8}  {len(errors):6}  {whole:9.0f}  {each}",
                flush=True,
            )

    started, pages = time.monotonic(), 0
    with ThreadPoolExecutor(CLIENTS + 1) as threads:
        running = [threads.submit(work) for work in (watch, *[client] * CLIENTS)]
        try:
            for number, paper in enumerate(papers, 1):
                pages += ingest(paper)
                assert server.http.post("/api/search", json={"query": "the", "docs": [paper.stem]}).json()
                time.sleep(max(0, started + 1 + 60 * minutes * number / len(papers) - time.monotonic()))
        finally:
            done.set()
    for thread in running:
        thread.result()
    print(
        f"{len(papers)} ingests added {pages} pages. Requests: {dict(Counter(sent))}. Errors: {dict(Counter(errors))}."
    )
    return not errors


def main(pdfs: Path, minutes: float = 10, pause: float = 0.5) -> None:
    """Each of four clients waits `pause` seconds, on average, between its requests."""
    first, *rest = sorted(pdfs.glob("*.pdf"))
    with tempfile.TemporaryDirectory() as corpus, ScriptedEndpoint(SCRIPT, record=False) as reader, cluster():
        drpixel.ingest(first, corpus=corpus)
        with serve("--corpus", corpus, "--model", "scripted", "--base-url", reader.url) as server:
            papers = rest[: max(1, round(3 * minutes))]
            clean = soak(server, lambda paper: drpixel.ingest(paper, corpus=corpus).pages, papers, minutes, pause)
    raise typer.Exit(not clean)


if __name__ == "__main__":
    typer.run(main)
