"""The object store of infra/compose.yaml, run on loopback with that file's arguments and health check."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import psutil
import pyarrow as pa
import pytest

from drpixel.runtime.lance_table import Table, versioned
from tests.commands import program
from tests.conftest import free_port
from tests.service.server import until
from tests.test_infra import ROOT, output

pytestmark = pytest.mark.slow

SCHEMA = versioned([pa.field("writer", pa.int64())])


@pytest.fixture
def corpus_uri(tmp_path, monkeypatch):
    given = {"PATH": os.defpath, "PDFS": str(tmp_path), "DRPIXEL_API_KEY": "key", "S3_PASSWORD": "password"}
    compose = [program("docker-compose"), "-f", ROOT / "infra/compose.yaml", "config", "--format", "json"]
    services = json.loads(output(*compose, env=given))["services"]
    store, client, weed = services["store"], services["ingest"]["environment"], program("weed")
    assert store["image"].partition(":")[2] in output(weed, "version").split()
    assert "-master.telemetry=false" in store["command"]

    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.{kind}": free_port() for part in parts for kind in ("port", "port.grpc")}
    address = f"127.0.0.1:{ports['s3.port']}"
    command = [word.replace("0.0.0.0", "127.0.0.1").replace("/data", str(tmp_path)) for word in store["command"]]
    command += [f"-{name}={port}" for name, port in ports.items()]
    health = store["healthcheck"]["test"][1].replace("$$", "$").replace("127.0.0.1:8333", address)
    environment = {"PATH": str(Path(program("curl")).parent), "HOME": str(tmp_path)} | store["environment"]
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{address}")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, client[name])

    server = psutil.Popen([weed, *command], env=environment, cwd=tmp_path)
    sockets = []
    try:
        until(lambda: subprocess.run(health, shell=True, env=environment, timeout=30).returncode == 0)
        sockets = [socket.laddr for socket in server.net_connections("unix") if socket.laddr]
        assert {socket.laddr.ip for socket in server.net_connections()} == {"127.0.0.1"}
        yield client["DRPIXEL_CORPUS"]
    finally:
        server.kill()  # a clean stop takes 20 seconds
        server.wait()
        for path in sockets:
            Path(path).unlink(missing_ok=True)


def rows(writer):
    return pa.table({"writer": [writer]}, SCHEMA)


def at_once(writers, action):
    """What `action(writer)` returns for each writer, when all start together."""
    start = Barrier(writers)

    def run(writer):
        start.wait()
        return action(writer)

    with ThreadPoolExecutor(writers) as pool:
        return list(pool.map(run, range(writers)))


def test_one_of_many_rival_commits_wins_and_concurrent_appends_lose_nothing(corpus_uri):
    """Most of the time is SeaweedFS holding writes back for its first 15 seconds."""
    table = Table(f"{corpus_uri}/race.lance")
    table.create(SCHEMA)
    for version in (1, 2):
        won = at_once(8, lambda writer, version=version: table.replace(rows(writer), version))
        assert won.count(True) == 1
        assert table.open().to_table()["writer"].to_pylist() == [won.index(True)]

    assert table.replace(SCHEMA.empty_table(), table.open().version)
    at_once(4, lambda writer: table.add([rows(writer)]))  # fewer, since Lance waits longer after each lost race
    assert sorted(table.open().to_table()["writer"].to_pylist()) == [0, 1, 2, 3]
