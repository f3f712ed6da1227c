"""The client of the paper's protocol, against the ways in which such a server can differ from ours."""

import base64
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from drpixel.config.service import RemoteSettings
from drpixel.errors import DrpixelError, NotFound, UsageError
from drpixel.retrieval.hits import Filter
from drpixel.retrieval.remote import RemoteRetriever
from tests.scripted import png


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        status, reply = self.server.replies.pop(0)
        self.send_response(status)
        self.send_header("Content-Encoding", "gzip")
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(gzip.compress(json.dumps(reply).encode()))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def index():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def hit(text, **fields):
    return {"doc": 2401, "corpus": "c", "score": 0.5, "image_b64": base64.b64encode(png(text)).decode()} | fields


def test_hits_without_a_number_or_an_image_are_never_taken_for_other_pages(index):
    hits = [hit("a", page_idx=0), hit("b"), hit("c", page_idx=None), hit("d", page_idx=4, image_b64=None)]
    index.replies = [(200, {"hits": hits}), (200, {"hits": hits[2:]})]
    retriever = RemoteRetriever(RemoteSettings(index.url))
    assert [(found.doc, found.page) for found in retriever.search("x", 27)] == [("2401", 1), ("2401", 0), ("2401", -1)]
    assert [found.page for found in retriever.search("y", 3)] == [-1]
    assert [retriever.page("2401", page).image for page in (1, 0, -1)] == [png("a"), png("b"), png("c")]
    assert index.requests[0][2] == {"paradigm": "page", "query": "x", "k": 20}
    with pytest.raises(NotFound, match="only pages found by search"):
        retriever.page("2401", 5)
    with pytest.raises(UsageError):
        retriever.search("x", 3, within=Filter(docs=("2401",)))


@pytest.mark.parametrize("ending", ["/v2", "/v2/", "/v2/search"])
def test_it_retries_and_sends_a_key_only_when_told_to(index, monkeypatch, ending):
    monkeypatch.setenv("DRPIXEL_API_KEY", "sesame")
    index.replies = [(503, {"error": "busy"}), (200, {"hits": []}), (200, {"hits": []})]
    assert RemoteRetriever(RemoteSettings(index.url + ending)).search("x", 3) == []
    RemoteRetriever(RemoteSettings(index.url + ending, "DRPIXEL_API_KEY")).search("x", 3)
    assert [request[:2] for request in index.requests[1:]] == [("/v2/search", None), ("/v2/search", "Bearer sesame")]


@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([(500, {"error": "index is down"})] * 4, "500.*index is down"),
        ([(401, {"error": "no key"})], "401.*no key"),
        ([(200, {"results": []})], "no list of hits"),
        ([(200, {"hits": [hit("a", image_b64=None)]})], "none of their images"),
        ([(200, {"hits": [hit("a", image_b64="AAAA")]})], "cannot be read"),
    ],
)
def test_an_outage_is_an_error_and_never_an_empty_result(index, replies, words):
    index.replies = list(replies)
    with pytest.raises(DrpixelError, match=words) as error:
        RemoteRetriever(RemoteSettings(index.url)).search("x", 3)
    assert (type(error.value), index.replies) == (DrpixelError, [])
