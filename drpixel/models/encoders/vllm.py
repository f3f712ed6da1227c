"""A vision-language embedding model on vLLM's pooling runner, which batches across a whole task."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoProcessor

from drpixel.config.corpus import EmbedderSettings
from drpixel.errors import DrpixelError
from drpixel.models.encoders.encoder import Vectors
from drpixel.models.loading import best_device, memory_share, model_folder, reserved_gpus


def engine_arguments(folder: Path) -> dict[str, Any]:
    return {
        "model": str(folder),
        "runner": "pooling",
        "max_model_len": 8192,
        "gpu_memory_utilization": memory_share(reserved_gpus()),
        "limit_mm_per_prompt": {"image": 1, "video": 0},
        "mm_processor_cache_gb": 0,  # no page comes twice
    }


class VllmBackend:
    takes_images = True

    def __init__(self, settings: EmbedderSettings) -> None:
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        try:
            from vllm import LLM
        except ImportError:
            raise DrpixelError("embedder.backend=vllm needs drpixel's `vllm` extra; install it.") from None
        best_device()  # names a GPU that torch cannot use
        folder = model_folder(settings.model)
        self._processor = AutoProcessor.from_pretrained(folder)
        self.special_tokens = list(self._processor.tokenizer.get_added_vocab())
        recipe_file = folder / "config_sentence_transformers.json"
        recipe = json.loads(recipe_file.read_bytes()) if recipe_file.is_file() else {}
        self._instructions = recipe.get("prompts", {})
        self._default = self._instructions.get(recipe.get("default_prompt_name"))
        self._engine = LLM(**engine_arguments(folder))

    def encode(self, inputs: Sequence[Any], *, query: bool) -> Vectors:
        instruction = self._instructions.get("query" if query else "document") or self._default
        outputs = self._engine.embed([self._request(item, instruction) for item in inputs], use_tqdm=False)
        return np.array([output.outputs.embedding for output in outputs], np.float32)

    def _request(self, item: Any, instruction: str | None) -> dict[str, Any]:
        is_text = isinstance(item, str)
        messages = [{"role": "user", "content": [{"type": "text", "text": item} if is_text else {"type": "image"}]}]
        if instruction:
            messages.insert(0, {"role": "system", "content": [{"type": "text", "text": instruction}]})
        prompt = self._processor.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        return {"prompt": prompt} if is_text else {"prompt": prompt, "multi_modal_data": {"image": item}}
