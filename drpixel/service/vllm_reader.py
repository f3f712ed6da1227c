"""The reader as a Ray Serve LLM deployment inside the application, where no HTTP route leads to it."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import httpx2
from ray.exceptions import RayError
from ray.serve import Application
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from drpixel.config import Settings
from drpixel.config.chat import ChatSettings
from drpixel.errors import DrpixelError, UsageError
from drpixel.models.chat import ChatModel


def llm_config(settings: Settings) -> dict[str, Any]:
    reader, service = settings.reader, settings.service
    if reader.adapter:
        raise UsageError("vLLM is served whole models only; merge the adapter, or set service.engine=transformers.")
    gpus = service.reader_gpus or 1
    engine = {
        "tensor_parallel_size": math.ceil(gpus),
        "gpu_memory_utilization": round(0.9 * min(gpus, 1), 3),
        "limit_mm_per_prompt": {"image": settings.agent.max_images, "video": 0},
        "enable_prefix_caching": True,
        "max_num_seqs": 32,  # a model with linear attention refuses to start with more than its state cache holds
    }
    if reader.context_tokens:
        engine["max_model_len"] = reader.context_tokens
    return {
        "model_loading_config": {"model_id": reader.model, "model_source": reader.model},
        "engine_kwargs": engine | service.vllm,
        "placement_group_config": {"bundle_per_worker": {"GPU": min(gpus, 1)}},
        "deployment_config": {"autoscaling_config": {"min_replicas": service.readers, "max_replicas": service.readers}},
        "runtime_env": {"env_vars": {"VLLM_NO_USAGE_STATS": "1", "VLLM_USE_FLASHINFER_SAMPLER": "0"}},  # no nvcc
    }


def deployment(settings: Settings) -> Application:
    try:
        from ray.serve.llm import LLMConfig, build_llm_deployment
    except ImportError:
        raise DrpixelError(
            f"Serving {settings.reader.model} needs drpixel's `llm` extra; install it, name an endpoint "
            "with --base-url, or set service.engine=transformers."
        ) from None
    return build_llm_deployment(LLMConfig(**llm_config(settings)), override_serve_options={"name": "reader"})


def connect(handle: DeploymentHandle, settings: ChatSettings) -> ChatModel:
    from ray.serve.llm.openai_api_models import ChatCompletionRequest

    stream = handle.options(stream=True)
    return chat_through(lambda body: next(stream.chat.remote(ChatCompletionRequest(**body))), settings)


def chat_through(complete: Callable[[dict[str, Any]], Any], settings: ChatSettings) -> ChatModel:
    """An endpoint client that calls `complete` in place of a socket. vLLM takes and returns OpenAI's records."""
    from drpixel.models.chat.endpoint import EndpointChat

    def respond(request: httpx2.Request) -> httpx2.Response:
        try:
            reply = complete(json.loads(request.content)).model_dump(mode="json")
        except (RayError, RayServeException) as error:
            reply = {"error": {"code": 503, "message": type(getattr(error, "cause", error)).__name__}}
        return httpx2.Response(reply["error"]["code"] if reply.get("error") else 200, json=reply)

    client = httpx2.Client(transport=httpx2.MockTransport(respond), trust_env=False)
    return EndpointChat(replace(settings, base_url="http://vllm/v1"), client)
