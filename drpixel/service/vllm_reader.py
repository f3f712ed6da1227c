"""The reader as a Ray Serve LLM deployment inside the application, where no HTTP route leads to it."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx2
from ray.exceptions import RayError
from ray.serve import Application
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle, DeploymentResponseGenerator

from drpixel.config import Settings
from drpixel.config.chat import ChatSettings
from drpixel.errors import DrpixelError
from drpixel.models.chat import ChatModel
from drpixel.models.loading import model_folder
from drpixel.service.vllm_config import llm_config
from drpixel.storage import absolute


def deployment(settings: Settings) -> Application:
    try:
        from ray.serve.llm import LLMConfig, build_llm_deployment
    except ImportError:
        raise DrpixelError(
            f"Serving {settings.reader.model} needs drpixel's `llm` extra; install it, name an endpoint "
            "with --base-url, or set service.engine=transformers."
        ) from None
    server = _server_with_adapter(settings.reader) if settings.reader.adapter else None
    config = LLMConfig(**llm_config(settings), server_cls=server)
    return build_llm_deployment(config, override_serve_options={"name": "reader"})


def _server_with_adapter(reader: ChatSettings) -> type:
    """Ray's server, which first fetches the adapter to its node and has vLLM load it with the model.

    Ray's own `lora_config` takes only cloud storage in a layout of its own, and loads on the first request.
    """
    from ray.serve.llm import LLMConfig
    from ray.serve.llm.deployment import LLMServer

    name, adapter = reader.label, reader.adapter or ""
    if (folder := Path(adapter).expanduser()).is_dir():
        adapter = absolute(folder)  # replicas have other working directories

    class AdapterServer(LLMServer):
        async def __init__(self, llm_config: Any) -> None:  # type: ignore[misc]  # Serve awaits it
            from vllm.entrypoints.openai.models.protocol import LoRAModulePath

            fields = {field: getattr(llm_config, field) for field in llm_config.model_fields_set}
            lora = LoRAModulePath(name, str(model_folder(adapter)))
            fields["engine_kwargs"] = llm_config.engine_kwargs | {"lora_modules": [lora]}
            await super().__init__(LLMConfig(**fields))  # a new one, as the old has cached its engine's arguments

    return AdapterServer


def connect(handle: DeploymentHandle, settings: ChatSettings) -> ChatModel:
    from ray.serve.llm.openai_api_models import ChatCompletionRequest

    stream = handle.options(stream=True)
    return chat_through(lambda body: stream.chat.remote(ChatCompletionRequest(**body)), settings)


def chat_through(send: Callable[[dict[str, Any]], DeploymentResponseGenerator], settings: ChatSettings) -> ChatModel:
    """An endpoint client that calls `send` in place of a socket. vLLM takes and returns OpenAI's records."""
    from drpixel.models.chat.endpoint import EndpointChat

    def respond(request: httpx2.Request) -> httpx2.Response:
        events = _events(send, json.loads(request.content))
        return httpx2.Response(200, headers={"Content-Type": "text/event-stream"}, content=events)

    # With https, the client does not suspect the server of cutting prompts. An adapter is served under the label.
    served = replace(settings, model=settings.label, adapter=None, base_url="https://vllm/v1")
    return EndpointChat(served, httpx2.MockTransport(respond))


async def _events(
    send: Callable[[dict[str, Any]], DeploymentResponseGenerator], body: dict[str, Any]
) -> AsyncIterator[bytes]:
    """The reply as server-sent events. Ray yields lists of vLLM's own events, with any error as a record."""
    try:
        batches = send(body)
    except ValueError as error:
        yield _event({"error": {"code": 400, "message": str(error)}})
        return
    try:
        async for batch in batches:
            for item in batch if isinstance(batch, list) else [batch]:
                yield item.encode() if isinstance(item, str) else _event(item.model_dump(mode="json"))
    except (RayError, RayServeException) as error:
        yield _event({"error": {"code": 503, "message": type(getattr(error, "cause", error)).__name__}})
    except GeneratorExit, asyncio.CancelledError:
        batches.cancel()  # vLLM then stops writing
        raise


def _event(record: dict[str, Any]) -> bytes:
    return f"data: {json.dumps(record)}\n\n".encode()
