import os
import socket

import grpc
import psutil
import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from drpixel.config.service import ServiceSettings
from drpixel.service.access_control import AccessControl, is_loopback, key_digest
from tests.commands import drpixel
from tests.service.server import replicas, serve

LOOPBACK, ELSEWHERE = "127.0.0.1", "192.0.2.7"  # nothing connects to these: they only label the request
BEARER = {"Authorization": "Bearer sesame"}


@pytest.mark.parametrize(
    ("address", "key", "path", "headers", "status"),
    [
        (LOOPBACK, "", "/", {}, 200),
        (LOOPBACK, "", "/", {"Host": "LOCALHOST:8765", "Origin": "http://localhost:8765"}, 200),
        (LOOPBACK, "", "/", {"Host": "[::1]:8765"}, 200),
        (LOOPBACK, "", "/", {"Host": "rebound.example:8765", "Origin": "http://rebound.example:8765"}, 403),
        (LOOPBACK, "", "/health", {"Host": "127.0.0.1.example"}, 403),
        (LOOPBACK, "", "/", {"Origin": "https://other.example"}, 403),
        (LOOPBACK, "", "/", {"Origin": "http://127.0.0.1:3000"}, 403),
        (LOOPBACK, "", "/", {"Origin": "null"}, 403),
        (LOOPBACK, "sesame", "/", {}, 401),
        (LOOPBACK, "sesame", "/", BEARER | {"Host": "behind-a-proxy.example"}, 200),
        (ELSEWHERE, "", "/", {"Host": "localhost"}, 403),
        (ELSEWHERE, " ", "/", {"Authorization": "Bearer "}, 403),
        (ELSEWHERE, "", "/health", {}, 200),
        (ELSEWHERE, "sesame", "/health", {}, 200),
        (ELSEWHERE, "sesame", "/health/", {}, 401),
        (ELSEWHERE, "sesame", "/metrics", {}, 401),
        (ELSEWHERE, "sesame", "/", {"Authorization": "Bearer sesam"}, 401),
        (ELSEWHERE, "sesame", "/", {"Authorization": "Basic a"}, 401),
        (ELSEWHERE, "sesame\n", "/", BEARER, 200),
        (ELSEWHERE, "sesame", "/", {"Authorization": "Basic bWU6c2VzYW1l"}, 200),
        (ELSEWHERE, "sesame", "/", BEARER | {"Origin": "https://other.example"}, 403),
    ],
)
def test_who_is_let_in(monkeypatch, address, key, path, headers, status):
    monkeypatch.setenv("DRPIXEL_API_KEY", key)
    client = TestClient(AccessControl(PlainTextResponse("in"), key_digest(ServiceSettings())), f"http://{address}:8765")
    assert client.get(path, headers=headers).status_code == status


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/mcp", "/search", "/v1/models", "/metrics"])
def test_every_interface_is_behind_the_guard(server, path):
    assert server.http.get(path, headers={"Host": "rebound.example"}).status_code == 403
    assert server.http.post(path, headers={"Origin": "https://other.example"}).status_code == 403


def test_it_does_not_start_where_it_would_be_open_or_could_not_work(corpus, tmp_path):
    refused = drpixel("serve", "--corpus", tmp_path / "none", "--host", "0.0.0.0", status=2)
    assert "$DRPIXEL_API_KEY" in refused.stderr
    with socket.create_server((LOOPBACK, 0)) as taken:
        refused = drpixel("serve", "--corpus", corpus, "--port", taken.getsockname()[1], status=1)
    assert "already in use" in refused.stderr


def test_on_its_own_cluster_with_a_key(corpus, endpoint):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    reader = ("--model", "scripted", "--base-url", endpoint.url)
    with serve("--corpus", corpus, *reader, env=environment | {"DRPIXEL_API_KEY": "sesame"}) as server:
        question = {"question": "What do otters eat?", "stream": False}
        assert server.http.get("/health").status_code == 200
        assert server.http.post("/api/ask", json=question).status_code == 401
        answer = server.http.post("/api/ask", json=question, headers=BEARER).json()
        assert (answer["status"], len(answer["steps"])) == ("answered", 3)
        assert answer["usage"]["output_tokens"] > 0

        processes = server.process.children(recursive=True)
        addresses = [address for process in [server.process, *processes] for address in listening(process)]
        assert len(addresses) > 10
        assert [address for address in addresses if not is_loopback(address.ip)] == []

        [retriever] = replicas(server.process, "retriever")
        for address in listening(retriever):
            with grpc.insecure_channel(f"{LOOPBACK}:{address.port}") as channel, pytest.raises(grpc.RpcError) as error:
                channel.unary_unary("/ray.serve.ASGIService/HandleRequest")(b"", timeout=10)
            assert error.value.code() in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.UNIMPLEMENTED)
    _, alive = psutil.wait_procs(processes, timeout=1)
    assert [process for process in alive if is_running(process)] == []


def listening(process):
    try:
        return [one.laddr for one in process.net_connections() if one.status == psutil.CONN_LISTEN]
    except psutil.NoSuchProcess:
        return []


def is_running(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
