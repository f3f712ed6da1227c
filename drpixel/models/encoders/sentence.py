"""Any sentence-transformers model, for images or text, on the best device at hand."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Transformer
from sentence_transformers.sentence_transformer.modules import Pooling

from drpixel.config.corpus import EmbedderSettings
from drpixel.models.encoders.encoder import Vectors
from drpixel.models.loading import best_device, fastest_dtype, memory_share, model_folder, reserved_gpus


class SentenceBackend:
    def __init__(self, settings: EmbedderSettings, threads: int | None) -> None:
        if threads:
            torch.set_num_threads(threads)
        transformers.logging.disable_progress_bar()
        self.model = _load(model_folder(settings.model))
        self._batch_size = settings.batch_size
        self._lock = threading.Lock()
        self.takes_images = self.model.supports("image")
        added: dict[str, int] = getattr(self.model.tokenizer, "get_added_vocab", dict)()
        self.special_tokens = [token for token in added if len(token.strip()) > 1]

    def encode(self, inputs: Sequence[Any], *, query: bool) -> Vectors:
        encode = self.model.encode_query if query else self.model.encode_document
        # A bare string that looks like a picture's URL or path would be fetched.
        marked = [{"text": item} if self.takes_images and isinstance(item, str) else item for item in inputs]
        with self._lock:
            return encode(marked, batch_size=self._batch_size, show_progress_bar=False).astype("float32")


def _load(folder: Path) -> SentenceTransformer:
    device = best_device()
    if device == "cuda" and (gpus := reserved_gpus()) < 1:  # or torch's cache would grow into the reader's share
        torch.cuda.set_per_process_memory_fraction(memory_share(gpus))
    # On a CPU, bfloat16 would make a page's vector depend on what else is in its batch.
    weights = {"dtype": torch.float32 if device == "cpu" else fastest_dtype(device)}
    if (folder / "modules.json").is_file() or not _is_chat_model(folder):
        return SentenceTransformer(str(folder), device=device, model_kwargs=weights, local_files_only=True)
    # A chat model brings no recipe for pooling. Only its last token has seen the whole page.
    reader = Transformer(str(folder), model_kwargs=weights)
    if hasattr(images := reader.processor.image_processor, "do_image_splitting"):
        images.do_image_splitting = False
    return SentenceTransformer(modules=[reader, Pooling(reader.get_embedding_dimension(), "lasttoken")], device=device)


def _is_chat_model(folder: Path) -> bool:
    config = transformers.AutoConfig.from_pretrained(folder)
    return type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
