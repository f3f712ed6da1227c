"""The encoder that wraps every backend: it prepares inputs, and checks and normalises vectors."""

import re
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from drpixel.config.corpus import EmbedderSettings
from drpixel.errors import DrpixelError, first_line
from drpixel.models.images import fit

Vectors = NDArray[np.float32]
"""Inputs x dimensions."""


class NotFinite(DrpixelError):
    """The encoder returned a vector that is zero or not finite."""


class Backend(Protocol):
    takes_images: bool
    special_tokens: list[str]

    def encode(self, inputs: Sequence[str] | Sequence[Image], *, query: bool) -> Vectors: ...


class Encoder:
    def __init__(self, backend: Backend, settings: EmbedderSettings) -> None:
        self._backend = backend
        self._settings = settings
        self._special = re.compile("|".join(map(re.escape, backend.special_tokens)) or "(?!)")
        self.takes_images = backend.takes_images

    def images(self, images: Sequence[Image]) -> Vectors:
        fitted = [fit(image, self._settings.max_pixels) for image in images]
        return self._unit_vectors(fitted, query=False)

    def passages(self, texts: Sequence[str]) -> Vectors:
        return self._unit_vectors([self._as_text(text) for text in texts], query=False)

    def queries(self, texts: Sequence[str]) -> Vectors:
        return self._unit_vectors([self._as_text(text) for text in texts], query=True)

    def _as_text(self, text: str) -> str:
        """Splits anything that the tokenizer would take for an image placeholder or the end of a turn."""
        return self._special.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)

    def _unit_vectors(self, inputs: Sequence[str] | Sequence[Image], *, query: bool) -> Vectors:
        try:
            vectors = self._backend.encode(inputs, query=query)
        except RuntimeError as error:  # as when a GPU is full
            raise DrpixelError(f"The encoder {self._settings.model} failed ({first_line(error)}).") from error
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            raise NotFinite(f"The encoder {self._settings.model} returned a vector that is zero or not finite.")
        return (vectors / lengths).astype(np.float32)
