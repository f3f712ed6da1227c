"""A small text encoder on ONNX Runtime, which starts in a tenth of the time that torch needs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from drpixel.config.corpus import EmbedderSettings
from drpixel.errors import DrpixelError
from drpixel.models.encoders.encoder import Vectors
from drpixel.models.loading import model_folder


class OnnxBackend:
    takes_images = False

    def __init__(self, settings: EmbedderSettings) -> None:
        graph = Path(settings.model).expanduser()
        if not graph.is_file():
            repository, inner = "/".join(graph.parts[:2]), "/".join(graph.parts[2:])
            graph = model_folder(repository, (inner, "tokenizer.json")) / inner
        vocabularies = [path for folder in graph.parents[:2] if (path := folder / "tokenizer.json").is_file()]
        if not graph.is_file() or not vocabularies:
            raise DrpixelError(f"{settings.model} is not an ONNX file with a tokenizer.json beside or above it.")
        self._tokenizer = Tokenizer.from_file(str(vocabularies[0]))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(256)
        self.special_tokens = [token.content for token in self._tokenizer.get_added_tokens_decoder().values()]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._names = [argument.name for argument in self._session.get_inputs()]

    def encode(self, inputs: Sequence[Any], *, query: bool) -> Vectors:
        """Encodes one text at a time: a quantised graph scales by its whole batch, and a CPU gains nothing."""
        return np.stack([self._mean_state(text) for text in inputs])

    def _mean_state(self, text: str) -> Vectors:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return self._session.run(None, {name: feed[name] for name in self._names})[0][0].mean(0)
