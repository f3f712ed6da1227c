"""The protocols of others, through their own clients."""

import asyncio
import base64
import json
import re
import sys
import urllib.request
from pathlib import Path

import openai
import pytest
from mcp import Client, StdioServerParameters

from drpixel.api import open_corpus
from drpixel.retrieval.search import Searcher
from tests.commands import drpixel_json
from tests.scripted import png
from tests.service.server import until

ANSWER = "They eat crabs [1], daily.\n\n[1] river, p. 2"
QUESTION = [{"role": "user", "content": "What do otters eat?"}]


@pytest.fixture
def chat(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as client:
        yield client


@pytest.fixture
def otters_page(corpus):
    return Searcher(*open_corpus(corpus)).page("river", 2).image


def test_the_papers_protocol_counts_pages_from_0_and_needs_no_key(server, otters_page):
    body = json.dumps({"paradigm": "page", "query": "otters", "k": 3}).encode()
    request = urllib.request.Request(f"{server.url}/search", body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        [hit] = json.load(response)["hits"]
    assert set(hit) == {"doc", "corpus", "score", "page_idx", "image_b64"}
    assert (hit["doc"], hit["page_idx"], base64.b64decode(hit["image_b64"], validate=True)) == ("river", 1, otters_page)
    assert server.http.post("/search", json={"query": "zebra"}).json() == {"hits": []}
    health = server.http.get("/health").json()
    assert (health["ok"], health["max_k"], health["paradigms"][0]) == (True, 20, "page")


def test_ask_can_search_through_a_server_with_no_corpus_of_its_own(server, endpoint, tmp_path):
    reader = ("--model", "scripted", "--base-url", endpoint.url)
    result = drpixel_json("ask", "What do otters eat?", "--set", f"remote.url={server.url}", *reader, cwd=tmp_path)
    assert result["answer"] == "They eat crabs, daily."
    assert [(page["doc"], page["page"]) for page in result["citations"]] == [("river", 2)]


def test_a_chat_client_uses_the_agent_as_a_model(chat):
    [model] = chat.models.list()
    completion = chat.chat.completions.create(model=model.id, messages=QUESTION, temperature=0.3)
    assert completion.choices[0].message.content == ANSWER
    assert completion.usage.total_tokens > completion.usage.prompt_tokens > 0


def test_a_streamed_chat_has_the_research_as_its_reasoning(chat):
    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = chat.chat.completions.create(model="drpixel", messages=QUESTION, **options)
    deltas = [chunk.choices[0].delta for chunk in chunks]
    assert "".join(delta.content or "" for delta in deltas) == ANSWER
    reasoning = "".join(getattr(delta, "reasoning_content", "") for delta in deltas)
    assert reasoning.startswith('Find the otters.\nSearched for "otters": river, p. 2\n\n')
    assert (chunks[-1].choices[0].finish_reason, last.choices, last.usage.prompt_tokens > 0) == ("stop", [], True)


def test_a_chat_gets_the_start_of_the_answer_before_the_model_has_finished(chat, reader):
    pieces = []
    for chunk in chat.chat.completions.create(model="x", messages=[{"role": "user", "content": "slowly"}], stream=True):
        if chunk.choices[0].delta.content:
            pieces.append(chunk.choices[0].delta.content)
            reader.release.set()
    assert pieces[0] == "They eat crabs [1]"
    assert "".join(pieces) == "They eat crabs [1], and do so daily.\n\n[1] river, p. 2"


def test_a_follow_up_carries_its_conversation_and_its_image(chat, reader):
    url = f"data:image/png;base64,{base64.b64encode(png()).decode()}"
    follow_up = [{"type": "text", "text": "And this one?"}, {"type": "image_url", "image_url": {"url": url}}]
    messages = [*QUESTION, {"role": "assistant", "content": "Crabs."}, {"role": "user", "content": follow_up}]
    plain = chat.chat.completions.create(model="drpixel", messages=QUESTION).usage.prompt_tokens
    assert chat.chat.completions.create(model="drpixel", messages=messages).usage.prompt_tokens >= plain + 300
    assert "And this one?" in reader.questions[-1]
    assert "user: What do otters eat?\nassistant: Crabs." in reader.questions[-1]


def test_an_image_url_is_not_fetched(chat, server):
    before = server.metric("drpixel_request_seconds_count", route="/api/image")
    image = {"type": "image_url", "image_url": {"url": f"{server.url}/api/image?doc=river&page=1"}}
    with pytest.raises(openai.BadRequestError, match="no URL or path is fetched"):
        chat.chat.completions.create(model="drpixel", messages=[{"role": "user", "content": [image]}])
    assert server.metric("drpixel_request_seconds_count", route="/api/image") == before


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_client_raises_on_an_outage(chat, stream):
    with pytest.raises(openai.APIError, match="no such model"):
        list(chat.chat.completions.create(model="x", messages=[{"role": "user", "content": "outage"}], stream=stream))


@pytest.mark.parametrize(("transport", "mode"), [("http", "auto"), ("http", "legacy"), ("stdio", "auto")])
def test_mcp_tools_show_pages_as_images(server, corpus, endpoint, otters_page, transport, mode):
    arguments = ["-m", "drpixel", "mcp", "--corpus", str(corpus), "--model", "scripted", "--base-url", endpoint.url]
    target = (
        f"{server.url}/mcp" if transport == "http" else StdioServerParameters(command=sys.executable, args=arguments)
    )
    progress = []

    async def note(done, total, message):
        progress.append(message)

    async def use():
        async with Client(target, mode=mode) as client:
            return (
                [tool.name for tool in (await client.list_tools()).tools],
                await client.call_tool("search", {"query": "otters"}),
                await client.call_tool("open_page", {"doc": "river", "page": 2}),
                await client.call_tool("open_page", {"doc": "river", "page": 9}),
                await client.call_tool("ask", {"question": "What do otters eat?"}, progress_callback=note),
            )

    names, found, opened, missing, asked = asyncio.run(use())
    assert names == ["search", "open_page", "ask"]
    for result in (found, opened, asked):
        label, image = result.content[-2:]
        assert label.text == "doc=river page=2 of 4\nRiver Life"
        assert (image.mime_type, base64.b64decode(image.data)) == ("image/png", otters_page)
    assert missing.is_error and "it has 4" in missing.content[0].text
    assert asked.content[0].text == ANSWER
    assert 'Searched for "otters"' in progress[0]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_an_mcp_client_that_leaves_cancels_its_episode(server, reader, mode):
    async def leave():
        async with Client(f"{server.url}/mcp", mode=mode) as client:
            asking = asyncio.create_task(client.call_tool("ask", {"question": "held"}))
            await asyncio.to_thread(until, lambda: reader.turns("held") == 2)
            asking.cancel()

    asyncio.run(leave())
    until(lambda: server.metric("drpixel_episodes_running") == 0, seconds=20)


def test_the_python_example_of_the_manual_runs_as_written(server, reader):
    [example] = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/serving.md").read_text(), re.DOTALL
    )
    exec(example.replace("http://127.0.0.1:8765", server.url), {})
    until(lambda: reader.turns("..."))
