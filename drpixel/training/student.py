"""The base model, as `credit` and `train` load it."""

import hashlib
import os
from contextlib import suppress

import safetensors.torch
import torch
import transformers

from drpixel.config import Settings
from drpixel.models.chat.forward_pass import VisionLanguageModel
from drpixel.models.identity import model_stamp
from drpixel.storage import filesystem, storage_errors, write_whole
from drpixel.training.cpu_kernels import blocked_attention

_IMAGES_KEPT = 128  # in memory: more than one trajectory has
_COSTLY_ENCODER = 0.1  # of the model's parameters


class Student(VisionLanguageModel):
    """The frozen base model. It caches image features in `folder`, so that `train` can reuse those of `credit`.

    That pays only in a small model. In a large one the encoder is a small part of the work, and its output is large.
    """

    def __init__(
        self,
        settings: Settings,
        folder: str,
        *,
        scores: bool = False,
        device: str | None = None,
        in_parts: bool = False,
    ) -> None:
        if scores:  # each branch has a length of its own, and on a CPU torch keeps compiled code for each
            for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
                os.environ.setdefault(name, "64")
        dtype = torch.float32 if settings.student.float32 else None
        super().__init__(settings.reader, dtype, device=device, in_parts=in_parts, images_kept=_IMAGES_KEPT)
        self.max_tokens = min(settings.student.max_tokens, self.model.config.get_text_config().max_position_embeddings)
        self.model.requires_grad_(False)
        windowed = getattr(self.model.config.get_text_config(), "sliding_window", None)
        if (self.device, self.model.dtype) == ("cpu", torch.bfloat16) and not windowed:
            transformers.AttentionInterface.register("blocked", blocked_attention)
            self.model.set_attn_implementation({"text_config": "blocked"})
        name = hashlib.sha256(repr((model_stamp(settings.reader.model), self.model.dtype)).encode()).hexdigest()
        self._folder = f"{folder}/features/{name[:12]}"
        encoder = self.model.get_encoder("image").num_parameters()
        self._stores = encoder > _COSTLY_ENCODER * self.model.num_parameters()
        self._saves = scores and self._stores

    def _encode_image(self, png: bytes) -> torch.Tensor:
        uri = f"{self._folder}/{hashlib.sha256(png).hexdigest()}.safetensors"
        if self._stores:
            with storage_errors(f"read {uri}"), suppress(FileNotFoundError):
                return safetensors.torch.load(filesystem(uri).cat_file(uri))["features"].to(self.device)
        features = super()._encode_image(png)
        if self._saves:
            write_whole(uri, [safetensors.torch.save({"features": features})])
        return features
