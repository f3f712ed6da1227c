"""Settings for building and searching a corpus."""

import os
from dataclasses import dataclass
from typing import Literal

from drpixel.config.validation import require_positive
from drpixel.errors import UsageError


@dataclass
class RenderSettings:
    dpi: int = 150
    max_pixels: int = 9_000_000  # a larger page is rendered at fewer dpi; A2 just fits
    ocr: bool = True
    stop_at_references: bool = False  # leave out the pages after the references heading

    def __post_init__(self) -> None:
        require_positive(self, "dpi", "max_pixels")


@dataclass
class EmbedderSettings:
    # A sentence-transformers model, or the path of a mean-pooled text encoder's .onnx file within its repository.
    model: str = "Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"
    backend: Literal["auto", "vllm"] = "auto"
    embeds: Literal["auto", "image", "text", "both"] = "auto"  # auto: the image, if the model takes images
    max_pixels: int = 602_112
    batch_size: int = 8

    def __post_init__(self) -> None:
        require_positive(self, "max_pixels", "batch_size")
        if os.path.exists(path := os.path.expanduser(self.model)):
            self.model = os.path.abspath(path)  # workers and later runs have other working directories


@dataclass
class IngestSettings:
    page_seconds: int = 60  # a page that takes longer to render fails its document
    commit_seconds: float = 30  # the most finished work that a crash can lose
    gpus: int | None = None  # encoder actors; by default one for each GPU that Ray has

    def __post_init__(self) -> None:
        require_positive(self, "page_seconds", "commit_seconds")


@dataclass
class SearchSettings:
    # The weight of each channel; 0 turns it off.
    keywords: float = 1.0
    text: float = 0.5
    image: float = 1.0
    reread: bool = True  # reorder the best keyword matches by titles, phrases and first mentions
    effort: float = 0.6  # from 0 to 1: how much of the vector index a query may read

    def __post_init__(self) -> None:
        if min(self.keywords, self.text, self.image) < 0 or not 0 <= self.effort <= 1:
            raise UsageError("The search weights must not be negative, and search.effort must be from 0 to 1.")
