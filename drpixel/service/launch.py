"""Starts the Serve application for `drpixel serve`, and shuts it down afterwards."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ray import serve

from drpixel.config import Settings
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError, UsageError
from drpixel.models.loading import best_device
from drpixel.runtime import ray_internals
from drpixel.runtime.cluster import cluster, has_gpu, is_private
from drpixel.service.access_control import is_loopback, key_digest
from drpixel.service.application import ENVIRONMENT, NAME, application, engine_of, require_gpus
from drpixel.service.corpus_operations import CorpusOperations
from drpixel.service.listening import listen

log = logging.getLogger(__name__)


@contextmanager
def serving(corpus: Corpus, settings: Settings, host: str, port: int) -> Iterator[str]:
    """Yields the server's URL once it answers."""
    if not is_loopback(host) and key_digest(settings.service) is None:
        raise UsageError(f"Others can reach {host}, so put an API key in ${settings.service.api_key_env} first.")
    CorpusOperations(corpus, settings)  # a missing corpus should not wait for Ray to start
    with listen(host, port) as probe:  # Serve would only retry a taken port until it gives up
        port = probe.getsockname()[1]
    os.environ.setdefault("MALLOC_ARENA_MAX", ENVIRONMENT["MALLOC_ARENA_MAX"])  # for Ray's own processes too
    with cluster():
        for name in ("ray.serve", "ray"):
            logging.getLogger(name).disabled = True
        if is_private() and not has_gpu():  # any other cluster may yet grow
            settings = _without_gpus(settings)
        elif is_private() and engine_of(settings) == "vllm":
            best_device()  # names a GPU that torch cannot use
        log.info("Starting with the reader %s (%s).", settings.reader.label, engine_of(settings))
        require_gpus(settings)
        app = application(corpus, settings)  # only now: building vLLM's part would start a Ray of its own
        if running := serve.status().applications:
            raise DrpixelError(f"This cluster already serves {', '.join(running)}; use `serve deploy` on it.")
        log.info("Logs are in %s.", ray_internals.logs_folder() / "serve")
        try:
            serve.start("HeadOnly", {"host": host, "port": port})
            _run(app)
            yield f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        finally:
            serve.shutdown()


def _without_gpus(settings: Settings) -> Settings:
    """The settings without GPUs or vLLM. On a machine with no GPU, replicas would else wait for ever."""
    service = replace(settings.service, retriever_gpus=0, reader_gpus=0)
    if engine_of(settings) == "vllm":
        service = replace(service, engine="endpoint" if settings.reader.base_url else "transformers")
    return replace(settings, service=service)


def _run(app: serve.Application) -> None:
    try:
        serve.run(app, name=NAME)
    except RuntimeError:
        deployments = serve.status().applications[NAME].deployments.values()
        tracebacks = "\n".join(deployment.message for deployment in deployments)
        causes = re.findall(r"^[\w.]+(?:Error|NotFound): (.+)$", tracebacks, re.MULTILINE)
        raise DrpixelError(causes[-1] if causes else "A replica did not start; the logs have the cause.") from None
