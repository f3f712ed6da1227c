"""The Ray Serve deployments: a gateway in front of a retriever and an agent, which has a reader."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import Any

import ray
from fastapi import FastAPI
from prometheus_client import Metric
from ray import serve
from ray.serve.handle import DeploymentHandle

from drpixel.config import Settings
from drpixel.config.chat import ChatSettings
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError
from drpixel.models.chat import ChatModel, Decoding, Message, Reply, open_chat
from drpixel.models.chat.messages import Watch
from drpixel.runtime import ray_internals
from drpixel.runtime.cluster import cores, is_private
from drpixel.service.corpus_operations import CorpusOperations
from drpixel.service.deployment_clients import ServeBackend, ServedRetriever
from drpixel.service.episode_events import Episodes, Question
from drpixel.service.metrics import Metrics
from drpixel.service.schemas import Event

SEARCHES = 32  # at once in one retriever, and so the largest batch of queries


class Gateway:
    def __init__(self, retriever: DeploymentHandle, agent: DeploymentHandle, key_digest: bytes | None) -> None:
        _keep_grpc_on_loopback()
        self._metrics = Metrics()
        self._backend, self._key_digest = ServeBackend(retriever, agent, self._metrics), key_digest
        self._replica = serve.get_replica_context()

    def __serve_build_asgi_app__(self) -> FastAPI:
        from drpixel.service.gateway import gateway  # the other deployments start sooner without it

        return gateway(self._backend, self._key_digest, self._metrics, self._all_metrics)

    async def metrics(self) -> list[Metric]:
        return self._metrics.collect(self._replica.replica_tag)

    async def _all_metrics(self) -> list[list[Metric]]:
        """Collects the metrics of all live gateways, since a scrape reaches only one."""
        gateways = serve.get_deployment_handle(self._replica.deployment, self._replica.app_name)
        replies = await gateways.broadcast("metrics").results_async(timeout_s=5, return_exceptions=True)
        return [reply for reply in replies if isinstance(reply, list)]


class Retriever:
    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        _keep_grpc_on_loopback()
        self._operations = CorpusOperations(corpus, settings)
        self._operations.warm()
        self._threads = ThreadPoolExecutor(SEARCHES, "search")

    async def call(self, operation: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return await _result_or_error(self._threads, partial(operation, self._operations, *args, **kwargs))


class AgentReplica:
    async def __init__(  # type: ignore[misc]  # Serve awaits it, in the loop that the handles need
        self,
        retriever: DeploymentHandle,
        reader: DeploymentHandle | None,
        connect: Callable[[DeploymentHandle, ChatSettings], ChatModel],
        settings: Settings,
    ) -> None:
        _keep_grpc_on_loopback()
        model = open_chat(settings.reader) if reader is None else connect(reader, settings.reader)
        self._episodes = Episodes(model, ServedRetriever(retriever), settings)

    async def research(self, question: Question) -> AsyncIterator[Event | DrpixelError]:
        try:
            async with aclosing(self._episodes.research(question)) as events:
                async for event in events:
                    yield event
        except DrpixelError as error:
            yield error


class Reader:
    def __init__(self, settings: ChatSettings) -> None:
        import torch

        _keep_grpc_on_loopback()
        torch.set_num_threads(int(ray.get_runtime_context().get_assigned_resources().get("CPU", 0)) or cores())
        self._model = open_chat(settings)
        self._thread = ThreadPoolExecutor(1, "reader")  # a reply that still waits for it can be cancelled

    async def reply(self, messages: Sequence[Message], decoding: Decoding) -> AsyncIterator[str | Reply | DrpixelError]:
        """Yields the text so far as it grows, and then the reply. Closing it stops the model."""
        texts, cancel = deque([""], maxlen=1), threading.Event()
        watched = replace(decoding, watch=Watch(texts.append, lambda status: None, cancel))
        work = asyncio.ensure_future(_result_or_error(self._thread, partial(self._model.reply, messages, watched)))
        try:
            while not (await asyncio.wait([work], timeout=0.1))[0]:
                yield texts[-1]
            yield work.result()
        finally:
            cancel.set()
            work.cancel()


async def _result_or_error(threads: ThreadPoolExecutor, work: Callable[[], Any]) -> Any:
    try:
        return await asyncio.get_running_loop().run_in_executor(threads, work)
    except DrpixelError as error:
        return error


def _keep_grpc_on_loopback() -> None:
    if is_private():
        ray_internals.keep_grpc_on_loopback()
