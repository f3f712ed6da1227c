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
from drpixel.runtime import ray_internals
from drpixel.runtime.cluster import capacity, cluster, has_gpu, is_private
from drpixel.service.access_control import is_loopback, key_digest
from drpixel.service.application import ENVIRONMENT, NAME, application, engine_of
from drpixel.service.corpus_operations import CorpusOperations
from drpixel.service.listening import listen

log = logging.getLogger(__name__)


@contextmanager
def serving(corpus: Corpus, settings: Settings, host: str, port: int) -> Iterator[str]:
    """Yields the server's URL once it answers."""
    if not is_loopback(host) and key_digest(settings.service) is None:
        raise UsageError(f"Others can reach {host}, so put an API key in ${settings.service.api_key_env} first.")
    if not has_gpu():
        settings = _without_gpus(settings)
    CorpusOperations(corpus, settings)  # a missing corpus should not wait for Ray to start
    with listen(host, port) as probe:  # Serve would only retry a taken port until it gives up
        port = probe.getsockname()[1]
    log.info("Starting with the reader %s (%s).", settings.reader.model, engine_of(settings))
    os.environ.setdefault("MALLOC_ARENA_MAX", ENVIRONMENT["MALLOC_ARENA_MAX"])  # for Ray's own processes too
    with cluster():
        for name in ("ray.serve", "ray"):
            logging.getLogger(name).disabled = True
        _require_gpus(settings)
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


def _require_gpus(settings: Settings) -> None:
    service, engine = settings.service, engine_of(settings)
    reader = 0 if engine == "endpoint" else service.reader_gpus or engine == "vllm"
    needed = service.retrievers * service.retriever_gpus + service.readers * reader
    if is_private() and needed > capacity()[1]:  # its replicas would wait for ever
        raise UsageError(
            f"Serving needs {needed:g} GPUs, and this machine has {capacity()[1]}; lower service.reader_gpus "
            "and service.retriever_gpus, or name an endpoint with service.engine=endpoint."
        )


def _run(app: serve.Application) -> None:
    try:
        serve.run(app, name=NAME)
    except RuntimeError:
        deployments = serve.status().applications[NAME].deployments.values()
        tracebacks = "\n".join(deployment.message for deployment in deployments)
        causes = re.findall(r"^[\w.]+(?:Error|NotFound): (.+)$", tracebacks, re.MULTILINE)
        raise DrpixelError(causes[-1] if causes else "A replica did not start; the logs have the cause.") from None
