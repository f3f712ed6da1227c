"""Runs `drpixel serve` as users do. The benchmarks share it."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import psutil

from tests.commands import DRPIXEL


@dataclass
class Server:
    url: str
    process: psutil.Process
    http: httpx.Client

    def metric(self, name, **labels):
        """Summed over the series that have these labels."""
        from prometheus_client.parser import text_string_to_metric_families

        families = text_string_to_metric_families(self.http.get("/metrics").raise_for_status().text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def serve(*arguments, **options):
    command = [*DRPIXEL, "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Serving"), "the server did not start"
            url = line.split()[-1]
            with httpx.Client(base_url=url, timeout=120) as http:
                yield Server(url, psutil.Process(process.pid), http)
        finally:
            process.send_signal(signal.SIGTERM)
            try:
                process.wait(60)
            finally:
                process.kill()
    assert process.returncode == 0


def replicas(ancestor, deployment):
    """The processes of a deployment's replicas, among the descendants of one that we started."""
    found = []
    for process in ancestor.children(recursive=True):
        try:
            if f"ServeReplica:drpixel:{deployment}" in " ".join(process.cmdline()):
                found.append(process)
        except psutil.Error:
            continue
    return found


def events(response, deltas=False):
    every = (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))
    return (event for event in every if deltas or event.get("event") != "delta")


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
