import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.service.server import replicas, until


@pytest.mark.parametrize(("deployment", "attempts"), [("retriever", 1), ("gateway", 2)])
def test_killing_one_of_two_replicas_under_load_loses_no_search(server, deployment, attempts):
    """The gateway itself retries for a dead retriever. For a dead gateway, the client does."""
    from ray import serve

    done, outcomes = threading.Event(), []

    def search():
        try:
            return (
                server.http.post("/search", json={"query": "otters"}).raise_for_status().json()["hits"][0]["page_idx"]
            )
        except httpx.HTTPError:
            return None

    def client():
        while not done.is_set():
            outcomes.append(any(search() == 1 for _ in range(attempts)))

    def replaced():
        states = serve.status().applications["drpixel"].deployments[deployment].replica_states
        alive = replicas(psutil.Process(), deployment)
        return victim not in alive and len(alive) == 2 and states == {"RUNNING": 2}

    victim, _ = replicas(psutil.Process(), deployment)
    with ThreadPoolExecutor(16) as clients:
        try:
            for _ in range(16):
                clients.submit(client)
            until(lambda: len(outcomes) > 50)
            victim.kill()
            so_far = len(outcomes)
            until(lambda: len(outcomes) > so_far + 100)
        finally:
            done.set()
    assert all(outcomes)
    until(replaced)
