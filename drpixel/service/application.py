"""The one Serve application, for `drpixel serve` and for the files in serve/."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import ray
from ray import serve

from drpixel.api import open_corpus
from drpixel.config import Settings
from drpixel.corpus.store import Corpus
from drpixel.errors import UsageError
from drpixel.runtime.cluster import is_private
from drpixel.runtime.resources import require
from drpixel.service import vllm_config, vllm_reader
from drpixel.service.access_control import key_digest
from drpixel.service.corpus_operations import CorpusOperations
from drpixel.service.deployment_clients import ServedChat
from drpixel.service.deployments import SEARCHES, AgentReplica, Gateway, Reader, Retriever
from drpixel.service.http_errors import RETRY_AFTER_SECONDS

NAME = "drpixel"
ENVIRONMENT = {
    "RAY_max_direct_call_object_size": "4000000",  # pages are read once, so they skip the object store
    "MALLOC_ARENA_MAX": "2",  # or glibc keeps for each thread, in time, the most that any request needed
}


def build(args: Mapping[str, Any]) -> serve.Application:
    """Builds the application from a Serve config's `args`: `corpus`, `config` and `set`, as on the command line."""
    if unknown := set(args) - {"corpus", "config", "set"}:
        raise UsageError(f"The application takes the args corpus, config and set, not {', '.join(sorted(unknown))}.")
    corpus, settings = open_corpus(args.get("corpus"), args.get("config"), args.get("set"))
    if ray.is_initialized() and not is_private():  # under `serve deploy`, whose status then has the error
        require_gpus(settings)
    return application(corpus, settings)


def application(corpus: Corpus, settings: Settings) -> serve.Application:
    service = settings.service
    CorpusOperations(corpus, settings)  # a missing corpus or a wrong embedder fails here, and not in a replica
    retriever = _deployment(
        Retriever,
        "retriever",
        service.retrievers,
        service.retriever_gpus,
        # Without a share of its own, its encoder would take memory that vLLM counts on.
        hide_gpus=engine_of(settings) == "vllm" and not service.retriever_gpus,
        max_ongoing_requests=SEARCHES,
        max_queued_requests=service.waiting_searches,
    ).bind(corpus, settings)
    agent = _deployment(
        AgentReplica,
        "agent",
        service.agents,
        max_ongoing_requests=service.episodes,
        max_queued_requests=service.waiting_episodes,
    ).bind(retriever, *_reader(settings), settings)
    return _deployment(
        serve.ingress()(Gateway),
        "gateway",
        service.gateways,
        max_ongoing_requests=1024,  # more than may wait behind it, so that a crowd of one kind holds up no other
        max_queued_requests=1024,
        backpressure_config={"status_code": 503, "retry_after_s": RETRY_AFTER_SECONDS},
    ).bind(retriever, agent, key_digest(service))


def engine_of(settings: Settings) -> str:
    if settings.service.engine != "auto":
        return settings.service.engine
    if settings.reader.base_url:
        return "endpoint"
    return "transformers" if settings.profile == "cpu" else "vllm"


def require_gpus(settings: Settings) -> None:
    """Raises unless the cluster has the GPUs of all replicas, or can grow to have them."""
    service, engine = settings.service, engine_of(settings)
    reader = {"endpoint": [], "transformers": [service.reader_gpus], "vllm": vllm_config.gpus_by_node(settings)}[engine]
    remedy = "lower service.reader_gpus and service.retriever_gpus, or name an endpoint with service.engine=endpoint"
    require("GPU", reader * service.readers + [service.retriever_gpus] * service.retrievers, "Serving", remedy)


def _reader(settings: Settings) -> tuple[serve.Application | None, Any]:
    """The reader's deployment, and a function that turns its handle into a chat model. None for an endpoint."""
    service, engine = settings.service, engine_of(settings)
    if engine == "endpoint":
        if not settings.reader.base_url:
            raise UsageError("With service.engine=endpoint, name the endpoint with --base-url.")
        return None, None
    if engine == "vllm":
        return vllm_reader.deployment(settings), vllm_reader.connect
    # It writes one reply at a time. A second may wait in it; the rest wait for whichever replica is free first.
    reader = _deployment(Reader, "reader", service.readers, service.reader_gpus, max_ongoing_requests=2)
    return reader.bind(replace(settings.reader, base_url=None)), ServedChat


def _deployment(
    kind: type, name: str, replicas: int, gpus: float = 0, *, hide_gpus: bool = False, **options: Any
) -> serve.Deployment:
    """Declares a deployment that reserves no CPU, so that an ingest can run too. A cluster's config reserves them."""
    variables = ENVIRONMENT | ({"CUDA_VISIBLE_DEVICES": ""} if hide_gpus else {})
    return serve.deployment(
        kind,
        name=name,
        num_replicas=replicas,
        ray_actor_options={"num_cpus": 0, "num_gpus": gpus, "runtime_env": {"env_vars": variables}},
        logging_config={"enable_access_log": False},
        max_constructor_retry_count=3,
        graceful_shutdown_wait_loop_s=0.2,
        **options,
    )
