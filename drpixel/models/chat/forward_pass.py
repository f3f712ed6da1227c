"""Loads a vision-language model, and runs it over a prompt in chunks of tokens."""

import inspect
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import torch
import transformers
from transformers.modeling_outputs import BaseModelOutputWithPooling

from drpixel.config.chat import ChatSettings
from drpixel.errors import DrpixelError, first_line
from drpixel.models.chat.template import ChatTemplate, PlacedImage, Prompt
from drpixel.models.loading import best_device, fastest_dtype, loading, model_folder, require_vision

_STRETCH = 1024  # tokens a pass, which bounds the memory of attention


class VisionLanguageModel:
    def __init__(
        self,
        settings: ChatSettings,
        dtype: torch.dtype | None = None,
        *,
        device: str | None = None,
        in_parts: bool = False,
        images_kept: int = 32,
    ) -> None:
        """Loads the model. With `in_parts` the weights stay in main memory, for the caller to spread over devices."""
        require_vision(settings.model)
        folder = model_folder(settings.model)
        self.device = device or best_device()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with loading(settings.model):
            self.template = ChatTemplate(folder)
            self.model = transformers.AutoModelForImageTextToText.from_pretrained(
                folder, dtype=dtype or fastest_dtype(self.device), device_map="cpu" if in_parts else self.device
            )
        if settings.adapter:
            self.model = _with_adapter(self.model, settings.adapter)
        self.model.eval()
        self.context_tokens: int = (
            settings.context_tokens or self.model.config.get_text_config().max_position_embeddings
        )
        # When older images leave the context, the others are read again, but need not be encoded again.
        self._features = lru_cache(maxsize=images_kept)(self._encode_image)
        self._grid = lru_cache(maxsize=2 * images_kept)(lambda png: self.template.pixels(png)["image_grid_thw"])

    def new_cache(self) -> Any:
        return transformers.DynamicCache(config=self.model.config)

    def positions(self, prompt: Prompt) -> torch.Tensor:
        """Position ids: [1, token], or [3, 1, token] for Qwen, whose images take up rows and columns."""
        if not hasattr(self.model.model, "get_rope_index"):
            return torch.arange(len(prompt.ids), device=self.device)[None]
        ids = torch.tensor([prompt.ids])
        grids = torch.cat([self._grid(image.png) for image in prompt.images]) if prompt.images else None
        kinds = (ids == self.model.config.image_token_id).int()
        return self.model.model.get_rope_index(ids, kinds, image_grid_thw=grids)[0].to(self.device)

    def read(self, prompt: Prompt, positions: torch.Tensor, start: int, end: int, cache: Any) -> Any:
        """Adds `prompt.ids[start:end]`, which must split no image, to the cache. Returns the last logits."""
        logits = None
        for first, last, images in _stretches(prompt, start, end):
            logits = self.forward(prompt.ids[first:last], positions[..., first:last], cache, images)[0]
        return logits

    def log_probability(self, prompt: Prompt, start: int, scored: range, cache: Any) -> float:
        """The log probability of the `scored` tokens. The cache holds the first `start` tokens, and is added to."""
        positions, total = self.positions(prompt), 0.0
        for first, last, images in _stretches(prompt, start, scored.stop - 1):
            targets = prompt.ids[max(scored.start, first + 1) : last + 1]
            logits = self.forward(prompt.ids[first:last], positions[..., first:last], cache, images, len(targets) or 1)
            if targets:
                total += logits.log_softmax(-1)[range(len(targets)), targets].sum().item()
        return total

    def forward(
        self, ids: list[int], positions: torch.Tensor, cache: Any, images: Sequence[PlacedImage] = (), keep: int = 1
    ) -> torch.Tensor:
        """The logits of the last `keep` tokens: [token, vocabulary]."""
        # The transformers that vLLM pins has the older name for the cache, and would pass over the newer in silence.
        names = inspect.signature(self.model.get_decoder().forward).parameters
        output = self.model(
            input_ids=torch.tensor([ids], device=self.device),
            position_ids=positions,
            use_cache=True,
            logits_to_keep=keep,
            mm_encoder_outputs=self.seen(images),
            **{"cache" if "cache" in names else "past_key_values": cache},
        )
        return output.logits[0].float()

    def seen(self, images: Sequence[PlacedImage]) -> dict[str, Any] | None:
        """The model's `mm_encoder_outputs` for these images."""
        if not images:
            return None
        first, *deeper = torch.cat([self._features(image.png) for image in images], dim=1)
        output = BaseModelOutputWithPooling(pooler_output=[first])
        output.deepstack_features = [[level] for level in deeper]
        return {"image": output}

    @torch.no_grad()
    def _encode_image(self, png: bytes) -> torch.Tensor:
        """An image's features: [level, token, hidden]. Qwen3-VL has extra levels, added to its first layers."""
        pixels = {name: value.to(self.device) for name, value in self.template.pixels(png).items()}
        output = self.model.model.get_image_features(**pixels, return_dict=True)
        return torch.stack([level for [level] in (output.pooler_output, *output.get("deepstack_features", ()))])


def _stretches(prompt: Prompt, start: int, end: int) -> Iterator[tuple[int, int, list[PlacedImage]]]:
    """Consecutive ranges of tokens, each with the images in it."""
    while start < end:
        stop = min(end, start + _STRETCH)
        images = [image for image in prompt.images if start <= image.start < stop]
        stop = max([stop, *(image.end for image in images)])
        yield start, stop, images
        start = stop


def _with_adapter(model: Any, adapter: str) -> Any:
    """Loads a PEFT adapter without merging it: in 16 bits, merging would round much of a small update away."""
    from peft import PeftModel

    try:
        return PeftModel.from_pretrained(model, str(model_folder(adapter))).get_base_model()
    except (OSError, ValueError, RuntimeError) as error:
        raise DrpixelError(f"The adapter {adapter} does not fit this model ({first_line(error)}).") from error
