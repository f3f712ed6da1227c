"""Turns the settings into Ray Serve LLM's configuration of the reader, with vLLM's engine arguments."""

import math
import re
from pathlib import Path
from typing import Any

from drpixel.config import Settings
from drpixel.errors import UsageError
from drpixel.models.loading import memory_share, read_config

LORA_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)  # those that vLLM takes as max_lora_rank
_QWEN3_5 = {
    "enable_auto_tool_choice": True,
    "tool_call_parser": "qwen3_coder",
    "reasoning_parser": "qwen3",
    "gdn_prefill_backend": "triton",  # on Hopper the default is FlashInfer's, which compiles with nvcc
}


def llm_config(settings: Settings) -> dict[str, Any]:
    reader, service, gpus = settings.reader, settings.service, _worker_gpus(settings)
    strategy = "STRICT_PACK" if _fetches_adapter(settings) else "PACK"
    return {
        "model_loading_config": {"model_id": reader.model, "model_source": reader.model},
        "engine_kwargs": engine_arguments(settings),
        "placement_group_config": {"bundle_per_worker": {"GPU": gpus[0]}, "strategy": strategy},
        "deployment_config": {"autoscaling_config": {"min_replicas": service.readers, "max_replicas": service.readers}},
        "runtime_env": {"env_vars": {"VLLM_NO_USAGE_STATS": "1", "VLLM_USE_FLASHINFER_SAMPLER": "0"}},  # no nvcc
    }


def engine_arguments(settings: Settings) -> dict[str, Any]:
    reader, gpus = settings.reader, _worker_gpus(settings)
    engine: dict[str, Any] = {
        "tensor_parallel_size": len(gpus),
        "gpu_memory_utilization": memory_share(gpus[0]),
        "limit_mm_per_prompt": {"image": settings.agent.max_images, "video": 0},
        "enable_prefix_caching": True,
        "max_num_seqs": 32,  # a model with linear attention refuses to start with more than its state cache holds
    }
    if reader.context_tokens:
        engine["max_model_len"] = reader.context_tokens
    if _is_qwen3_5(reader.model):
        engine |= _QWEN3_5
    if reader.adapter:
        engine |= {"enable_lora": True, "max_lora_rank": _lora_rank(reader.adapter)}
    engine |= settings.service.vllm
    if (memory := engine["gpu_memory_utilization"]) > gpus[0]:
        raise UsageError(
            f"service.vllm.gpu_memory_utilization is {memory}, and the reader has {gpus[0]:g} of a card; "
            "lower it, or raise service.reader_gpus."
        )
    return engine


def gpus_by_node(settings: Settings) -> list[float]:
    """One reader's GPUs, in the parts that must each lie on one node."""
    gpus = _worker_gpus(settings)
    return [sum(gpus)] if _fetches_adapter(settings) else gpus


def _worker_gpus(settings: Settings) -> list[float]:
    gpus = settings.service.reader_gpus or 1
    return [min(gpus, 1)] * math.ceil(gpus)


def _fetches_adapter(settings: Settings) -> bool:
    """Whether the adapter is downloaded, and so lies on one node only. Each of vLLM's workers reads it itself."""
    adapter = settings.reader.adapter
    return bool(adapter and not Path(adapter).expanduser().is_dir())


def _is_qwen3_5(model: str) -> bool:
    """Whether the model is a Qwen3.5 or a Qwen3.6, which has the same architecture."""
    return bool(re.match(r"Qwen/Qwen3\.[56]-", model)) or read_config(model).get("model_type", "").startswith("qwen3_5")


def _lora_rank(adapter: str) -> int:
    """The smallest rank of vLLM's that holds the adapter."""
    config = read_config(adapter, "adapter_config.json")
    rank = max([config.get("r", math.inf), *(config.get("rank_pattern") or {}).values()])
    if rank > LORA_RANKS[-1]:
        raise UsageError(
            f"vLLM takes a LoRA of rank {LORA_RANKS[-1]} at most, which {adapter} is not; "
            "set service.engine=transformers."
        )
    return next(allowed for allowed in LORA_RANKS if allowed >= rank)
