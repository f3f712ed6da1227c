import base64
import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import pytest
from PIL import Image

import drpixel
from drpixel.corpus.store import Corpus
from drpixel.ingestion.remove import remove
from drpixel.service.schemas import MAX_BODY_BYTES
from tests.pdfs import write_pdf
from tests.scripted import png
from tests.service.conftest import MARKUP, ODD_DOC
from tests.service.server import events, until


def b64(data):
    return base64.b64encode(data).decode()


def test_a_hit_leads_to_its_page_its_thumbnail_and_its_text(server):
    [hit] = server.http.post("/api/search", json={"query": "otters"}).json()
    assert (hit["doc"], hit["page"], hit["title"]) == ("river", 2, "River Life")
    full, small = (Image.open(io.BytesIO(server.http.get(hit["image"] + more).content)) for more in ("", "&width=100"))
    assert (full.format, full.size, small.format, small.size) == ("PNG", (875, 625), "WEBP", (100, 71))
    page = server.http.get("/api/page", params={"doc": "river", "page": 2}).json()
    assert (page["text"], page["pages"]) == ("Otters eat crabs.", 4)


def test_any_file_name_makes_a_working_address(server):
    [hit] = server.http.post("/api/search", json={"query": "walrus"}).json()
    assert (hit["doc"], hit["title"]) == (ODD_DOC, MARKUP)
    assert server.http.get(hit["image"]).content.startswith(b"\x89PNG")


def test_documents_are_filtered_and_paged(server):
    listed = server.http.get("/api/documents", params={"offset": 1, "limit": 5}).json()
    assert (listed["total"], listed["pages"], [row["doc"] for row in listed["documents"]]) == (2, 5, ["river"])
    assert server.http.get("/api/documents", params={"containing": "r LIFE"}).json()["total"] == 1
    nothing = server.http.get("/api/documents", params={"containing": "' OR 1=1"}).json()
    assert nothing == {"total": 0, "pages": 0, "documents": []}


def test_new_and_changed_pages_appear_without_a_restart_and_are_never_served_stale(server, corpus, tmp_path):
    def found(word):
        drpixel.ingest(write_pdf(tmp_path / "fresh.pdf", [f"A {word} digs."]), corpus=corpus)
        [hit] = server.http.post("/api/search", json={"query": word}).json()
        return hit["image"]

    try:
        first = server.http.get(old := found("badger"))
        assert "immutable" in first.headers["Cache-Control"]
        cached = {"If-None-Match": first.headers["ETag"]}
        assert server.http.get(old, headers=cached).status_code == 304
        assert found("wombat") != old
        again = server.http.get(old, headers=cached)
        assert (again.status_code, again.headers["Cache-Control"]) == (200, "private, no-cache")
        assert again.content != first.content
    finally:
        remove(Corpus(corpus), ["fresh"])
    assert server.http.get(old).status_code == 404


def test_steps_arrive_while_the_episode_runs(server, reader):
    with server.http.stream("POST", "/api/ask", json={"question": "held"}) as response:
        assert response.headers["Content-Type"].startswith("text/event-stream")
        stream = events(response)
        start, step = islice(stream, 2)
        assert (start["model"], step["action"]["argument"], step["pages"][0]["page"]) == ("scripted", "otters", 2)
        reader.release.set()
        assert [event["event"] for event in stream] == ["step", "step", "answer"]


def test_words_arrive_as_they_are_written_and_leaving_ends_the_request_to_the_model(server, reader):
    before = reader.dropped
    with server.http.stream("POST", "/api/ask", json={"question": "slowly"}) as response:
        assert (
            next(event for event in events(response, True) if event.get("kind") == "answer")["text"]
            == "They eat crabs [1]"
        )
    until(lambda: reader.dropped == before + 1, seconds=10)


def test_an_answer_places_its_citations_and_is_counted(server):
    tokens, searches = server.metric("drpixel_tokens_total", kind="input"), server.metric("drpixel_searches_total")
    answer = server.http.post("/api/ask", json={"question": "What do otters eat?", "stream": False}).json()
    assert (answer["status"], answer["answer"]) == ("answered", "They eat crabs, daily.")
    assert answer["parts"] == ["They eat crabs", 0, ", daily."]
    assert [(page["doc"], page["page"], page["box"]) for page in answer["citations"]] == [
        ("river", 2, [0, 0, 0.5, 0.5])
    ]
    for _ in range(6):  # whichever gateway is scraped
        assert server.metric("drpixel_tokens_total", kind="input") == tokens + answer["usage"]["input_tokens"] > tokens
    assert server.metric("drpixel_searches_total") == searches + 1
    assert server.metric("drpixel_request_seconds_count", route="/api/ask", status="200") > 0


def test_an_outage_is_an_error_and_no_answer(server):
    before = server.metric("drpixel_errors_total", kind="model_error")
    response = server.http.post("/api/ask", json={"question": "outage", "stream": False})
    assert response.status_code == 502
    assert "no such model" in response.json()["error"]
    with server.http.stream("POST", "/api/ask", json={"question": "outage"}) as response:
        assert "no such model" in list(events(response))[-1]["error"]
    assert server.metric("drpixel_errors_total", kind="model_error") == before + 2


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_cancels_its_episode(server, reader, stream):
    body = json.dumps({"question": "held and left", "stream": stream})
    with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as client:
        client.sendall(
            f"POST /api/ask HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        until(lambda: reader.turns("held and left") == 2)
        assert server.metric("drpixel_episodes_running") == 1
    until(lambda: server.metric("drpixel_episodes_running") == 0)
    server.http.post("/api/ask", json={"question": "meanwhile", "stream": False})
    reader.release.set()
    server.http.post("/api/ask", json={"question": "held to its end", "stream": False})
    assert (reader.turns("held and left"), reader.turns("held to its end")) == (2, 3)


def test_episodes_run_together_and_a_crowd_is_told_to_come_back(server, reader):
    def ask():
        return server.http.post("/api/ask", json={"question": "held", "stream": False})

    with ThreadPoolExecutor(8) as clients:
        asked = [clients.submit(ask) for _ in range(3)]
        until(lambda: reader.turns("held") >= 4)  # more than one is past its first turn
        asked += [clients.submit(ask) for _ in range(5)]
        refused = next(as_completed(asked)).result()
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "2")
        assert server.http.post("/search", json={"query": "otters"}).status_code == 200
        reader.release.set()
    assert {reply.result().status_code for reply in asked} == {200, 429}


def huge_png():
    file = io.BytesIO()
    Image.new("1", (6000, 6000)).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/api/search", {"query": " "}, 400, "Give words"),
        ("/api/search", {"query": "x", "k": 101}, 400, "k: "),
        ("/api/search", {"query": "x" * 10_001}, 400, "10000 characters"),
        ("/api/search", {"query": "x", "doc": "river"}, 400, "doc: "),
        ("/api/search", {"query": "x", "docs": ["rivr"]}, 404, "did you mean 'river'"),
        ("/api/search", {"query": "x", "since": "May"}, 400, "not a date"),
        ("/api/search", {"image_b64": b64(png())}, 400, "no image vectors"),
        ("/api/search", {"image_b64": b64(huge_png())}, 400, "25,000,000 pixels"),
        ("/api/search", ["x"], 400, "JSON object"),
        ("/api/ask", {"question": "  "}, 400, "empty"),
        ("/api/ask", {"question": "x", "docs": ["rivr"]}, 404, "did you mean 'river'"),
        ("/api/ask", {"question": "x", "image_b64": "pictures/page.png"}, 400, "no URL or path"),
        ("/api/ask", {"question": "x", "image_b64": b64(png()[:60]), "stream": False}, 400, "cannot be read"),
        ("/search", {"query": "x", "k": 21}, 400, "k: "),
        ("/search", {"query": "x", "paradigm": "audio"}, 400, "this server has page"),
        ("/search", {"query": ""}, 400, "empty"),
        ("/api/image?doc=river&page=5", None, 404, "it has 4"),
        ("/api/image?doc=river&page=99999999999999999999", None, 404, "it has 4"),
        ("/api/image?doc=../pdfs/river.pdf&page=1", None, 404, "no document"),
        ("/api/image?doc=river&page=1&width=2001", None, 400, "width: "),
        ("/api/image?doc=river&page=1&box=0,0,nan,1", None, 400, "A box is"),
        ("/static/%2e%2e/guard.py", None, 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_is_told_why(server, path, body, status, words):
    response = server.http.request("GET" if body is None else "POST", path, json=body)
    assert response.status_code == status
    assert words in response.json()["error"]


@pytest.mark.parametrize("announced", [True, False])
def test_too_large_a_body_is_refused(server, announced):
    body = b" " * (MAX_BODY_BYTES + 1)
    assert server.http.post("/api/search", content=body if announced else iter([body])).status_code == 413


def test_the_api_describes_itself(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    assert {"/api/ask", "/api/search", "/search", "/health", "/v1/chat/completions", "/metrics"} <= set(paths)
    page = server.http.get("/docs").text
    assert all(f" {path}<" in page for path in paths)
