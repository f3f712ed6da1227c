"""A vision-language model's weights, run over a prompt one stretch at a time."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import torch
import transformers

from drpixel.config.agent import ChatSettings
from drpixel.errors import DrpixelError, first_line
from drpixel.models.chat.template import ChatTemplate, PlacedImage, Prompt
from drpixel.models.loading import best_device, fastest_dtype, model_folder

_STRETCH = 2048  # text tokens a pass, which bounds the memory of attention


class Network:
    def __init__(self, settings: ChatSettings, dtype: torch.dtype | None = None) -> None:
        folder = model_folder(settings.model)
        self.device = best_device()
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.template = ChatTemplate(folder)
            self.model = transformers.AutoModelForImageTextToText.from_pretrained(
                folder, dtype=dtype or fastest_dtype(self.device), device_map=self.device
            )
        except (OSError, ValueError, AttributeError) as error:
            raise DrpixelError(
                f"{settings.model} does not load as a chat model that takes images ({first_line(error)})."
            ) from error
        if settings.adapter:
            self.model = _with_adapter(self.model, settings.adapter)
        self.model.eval()
        self.context_tokens: int = (
            settings.context_tokens or self.model.config.get_text_config().max_position_embeddings
        )
        # When older images leave the context, the others are read again, but need not be encoded again.
        self.image_features = lru_cache(maxsize=32)(self._encode_image)
        self._grid = lru_cache(maxsize=64)(lambda png: self.template.pixels(png)["image_grid_thw"])

    def new_cache(self) -> Any:
        return transformers.DynamicCache(config=self.model.config)

    def positions(self, prompt: Prompt) -> torch.Tensor:
        """[1, token], or [3, 1, token] for Qwen, whose images take up rows and columns instead of a run."""
        if not hasattr(self.model.model, "get_rope_index"):
            return torch.arange(len(prompt.ids), device=self.device)[None]
        ids = torch.tensor([prompt.ids])
        grids = torch.cat([self._grid(image.png) for image in prompt.images]) if prompt.images else None
        kinds = (ids == self.model.config.image_token_id).int()
        return self.model.model.get_rope_index(ids, kinds, image_grid_thw=grids)[0].to(self.device)

    def read(self, prompt: Prompt, positions: torch.Tensor, start: int, end: int, cache: Any) -> Any:
        """Adds `prompt.ids[start:end]`, which must split no image, to the cache. Returns the last logits."""
        logits = None
        for first, last, image in _stretches(prompt, start, end):
            logits = self.forward(prompt.ids[first:last], positions[..., first:last], cache, image)
        return logits

    def forward(
        self, ids: list[int], positions: torch.Tensor, cache: Any, image: PlacedImage | None = None
    ) -> torch.Tensor:
        output = self.model(
            input_ids=torch.tensor([ids], device=self.device),
            position_ids=positions,
            cache=cache,
            use_cache=True,
            logits_to_keep=1,
            mm_encoder_outputs={"image": self.image_features(image.png)} if image else None,
        )
        return output.logits[0, -1].float()

    def _encode_image(self, png: bytes) -> Any:
        pixels = {name: value.to(self.device) for name, value in self.template.pixels(png).items()}
        features = self.model.model.get_image_features(**pixels, return_dict=True)
        features.last_hidden_state = features.last_hidden_state[:0].clone()  # large, and never read
        return features


def _stretches(prompt: Prompt, start: int, end: int) -> Iterator[tuple[int, int, PlacedImage | None]]:
    """Consecutive ranges of tokens with at most one image each."""
    images = [image for image in prompt.images if start <= image.start < end]
    while start < end:
        stop = min(end, start + _STRETCH)
        image = images.pop(0) if images and images[0].start < stop else None
        if image:
            stop = min(max(stop, image.end), images[0].start if images else end)
        yield start, stop, image
        start = stop


def _with_adapter(model: Any, adapter: str) -> Any:
    """Left unmerged: in 16 bits, merging would round much of a small update away."""
    from peft import PeftModel

    try:
        return PeftModel.from_pretrained(model, str(model_folder(adapter))).get_base_model()
    except (OSError, ValueError, RuntimeError) as error:
        raise DrpixelError(f"The adapter {adapter} does not fit this model ({first_line(error)}).") from error
