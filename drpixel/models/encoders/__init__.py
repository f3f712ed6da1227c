"""Encoders turn page images, passages and queries into unit vectors."""

from drpixel.config.corpus import EmbedderSettings
from drpixel.models.encoders.encoder import Backend, Encoder, Vectors

__all__ = ["Encoder", "Vectors", "is_light", "load_encoder"]


def is_light(settings: EmbedderSettings) -> bool:
    """Whether it runs on one core, without torch."""
    return settings.model.endswith(".onnx")


def load_encoder(settings: EmbedderSettings, threads: int | None = None) -> Encoder:
    backend: Backend
    if is_light(settings):
        from drpixel.models.encoders.onnx import OnnxBackend

        backend = OnnxBackend(settings)
    elif settings.backend == "vllm":
        from drpixel.models.encoders.vllm import VllmBackend

        backend = VllmBackend(settings)
    else:
        from drpixel.models.encoders.sentence import SentenceBackend

        backend = SentenceBackend(settings, threads)
    return Encoder(backend, settings)
