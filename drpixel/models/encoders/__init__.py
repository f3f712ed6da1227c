"""Encoders turn page images, passages and queries into unit vectors."""

from drpixel.config.corpus import EmbedderSettings
from drpixel.models.encoders.encoder import Backend, Encoder, Vectors
from drpixel.models.loading import loading

__all__ = ["Encoder", "Vectors", "is_light", "load_encoder"]


def is_light(settings: EmbedderSettings) -> bool:
    """Whether the encoder is an ONNX model, which runs on one core without torch."""
    return settings.model.endswith(".onnx")


def load_encoder(settings: EmbedderSettings, threads: int | None = None) -> Encoder:
    with loading(settings.model):
        return Encoder(_backend(settings, threads), settings)


def _backend(settings: EmbedderSettings, threads: int | None) -> Backend:
    if is_light(settings):
        from drpixel.models.encoders.onnx import OnnxBackend

        return OnnxBackend(settings)
    if settings.backend == "vllm":
        from drpixel.models.encoders.vllm import VllmBackend

        return VllmBackend(settings)
    from drpixel.models.encoders.sentence import SentenceBackend

    return SentenceBackend(settings, threads)
