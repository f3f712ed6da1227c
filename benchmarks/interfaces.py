"""How long users wait, through each interface: a Markdown table with a column for each corpus.

    python benchmarks/interfaces.py SMALL_CORPUS LARGE_CORPUS

Each corpus is of one folder of PDFs, which must still be there. No query is sent twice. The reader is a scripted
endpoint that searches twice and answers at once, so that the times are drpixel's own.
"""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import typer
from mcp import Client, StdioServerParameters

import drpixel
from drpixel.api import open_corpus
from drpixel.retrieval.search import Searcher

sys.path.append(str(Path(__file__).parent.parent))
from tests.commands import DRPIXEL
from tests.scripted import ScriptedEndpoint, answer, search
from tests.service.server import serve

Rows = Iterator[tuple[str, float]]


class Visitor:
    """Draws pages, and queries of eight words from them."""

    def __init__(self, corpus: Path) -> None:
        self.corpus, self.searcher = corpus, Searcher(*open_corpus(corpus))
        self.contents = self.searcher.snapshot().corpus.status()["contents"]
        self._chance = random.Random(0)
        pages = (self.searcher.page(**self.place()).text.split() for _ in range(300))
        self._texts = cycle([words for words in pages if len(words) > 20])

    def place(self) -> dict[str, Any]:
        document = self._chance.choice(self.contents)
        return {"doc": document["doc"], "page": self._chance.randint(1, document["pages"])}

    def query(self) -> str:
        return " ".join(self._chance.sample(next(self._texts), 8)).lstrip("-")


def seconds(work: Callable[[], object], times: int) -> float:
    taken = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return statistics.median(taken)


def command_line(user: Visitor, reader: list[str]) -> Rows:
    def run(*words: object) -> None:
        environment = os.environ | {"DRPIXEL_CORPUS": str(user.corpus)}
        subprocess.run([*DRPIXEL, *map(str, words)], check=True, capture_output=True, env=environment)

    folder = os.path.commonpath([document["source"] for document in user.contents])
    yield "`--help`", seconds(lambda: run("--help"), 5)
    yield "`status`", seconds(lambda: run("status"), 3)
    yield "`search`, keywords only", seconds(lambda: run("search", user.query(), "--set=embedder=null"), 3)
    yield "`search`", seconds(lambda: run("search", user.query()), 3)
    yield "`ingest`, nothing new", seconds(lambda: run("ingest", folder), 3)
    yield "`ask`", seconds(lambda: run("ask", user.query(), *reader), 3)
    with tempfile.TemporaryDirectory() as out:
        asked = [{"question": user.query(), "doc": user.place()["doc"]} for _ in range(100)]
        (questions := Path(out, "q.jsonl")).write_text("\n".join(map(json.dumps, asked)))
        evaluate = ("eval", questions, "--retrieval-only", "--out", out)
        yield "`eval --retrieval-only`, 100 questions", seconds(lambda: run(*evaluate), 1)


def python(user: Visitor, url: str) -> Rows:
    yield "`drpixel.search`", seconds(lambda: drpixel.search(user.query(), corpus=user.corpus), 5)
    yield "a kept `Searcher`", seconds(lambda: user.searcher.search(user.query(), 5), 30)
    yield "`drpixel.ask`", seconds(lambda: drpixel.ask(user.query(), corpus=user.corpus, model="x", base_url=url), 5)


def http(user: Visitor, reader: list[str]) -> Rows:
    start = time.perf_counter()
    with serve("--corpus", user.corpus, *reader, stderr=subprocess.DEVNULL) as server:
        yield "`serve`, until it answers", time.perf_counter() - start
        get, post = server.http.get, server.http.post
        requests = {
            "`POST /api/search`": lambda: post("/api/search", json={"query": user.query()}),
            "`POST /search`": lambda: post("/search", json={"query": user.query()}),
            "`GET /api/documents`": lambda: get("/api/documents"),
            "`GET /api/image`": lambda: get("/api/image", params=user.place()),
            "the same, a thumbnail": lambda: get("/api/image", params=user.place() | {"width": 320}),
            "`POST /api/ask`": lambda: post("/api/ask", json={"question": user.query(), "stream": False}),
        }
        for name, request in requests.items():
            yield name, seconds(lambda request=request: request().raise_for_status(), 15)


async def mcp(user: Visitor, reader: list[str]) -> dict[str, float]:
    start, arguments = time.perf_counter(), [*DRPIXEL[1:], "mcp", f"--corpus={user.corpus}", *reader]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        rows, loop = {"`mcp`, until it answers": time.perf_counter() - start}, asyncio.get_running_loop()
        tools = {
            "search": lambda: {"query": user.query()},
            "open_page": user.place,
            "ask": lambda: {"question": user.query()},
        }

        def call(tool: str) -> None:
            assert not asyncio.run_coroutine_threadsafe(client.call_tool(tool, tools[tool]()), loop).result().is_error

        for tool in tools:
            rows[f"MCP `{tool}`"] = await asyncio.to_thread(seconds, lambda tool=tool: call(tool), 9)
    return rows


def measure(user: Visitor) -> dict[str, float]:
    def play(messages: list[Any]) -> str:
        turns = sum(message.role == "assistant" for message in messages)
        return search(user.query()) if turns < 2 else answer("Yes [P0_0]")

    with ScriptedEndpoint(play, record=False) as endpoint:
        reader = ["--model=x", f"--base-url={endpoint.url}"]
        rows = dict([*command_line(user, reader), *python(user, endpoint.url), *http(user, reader)])
        return rows | asyncio.run(mcp(user, reader))


def main(corpora: list[Path]) -> None:
    users = [Visitor(corpus.resolve()) for corpus in corpora]
    columns = list(map(measure, users))
    sizes = [f"{sum(document['pages'] for document in user.contents):,} pages" for user in users]
    print("| |", " | ".join(sizes), "|\n|---" + "|---" * len(users) + "|")
    for name in columns[0]:
        cells = (f"{one[name]:.2f} s" if one[name] >= 1 else f"{1000 * one[name]:.0f} ms" for one in columns)
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    typer.run(main)
