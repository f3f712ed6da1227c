"""Makes sure that one encoder makes all the vectors of a space, those of queries included."""

import secrets
import threading
from dataclasses import asdict, replace
from weakref import WeakValueDictionary

import numpy as np

from drpixel.config.corpus import EmbedderSettings
from drpixel.corpus.records import Channel, VectorSpace
from drpixel.errors import DrpixelError, UsageError
from drpixel.models.encoders import Encoder, load_encoder
from drpixel.models.encoders.self_test import fingerprint, skill

_SAME_WEIGHTS = 0.98  # the cosine between fingerprints; other hardware and number formats stay above it

_query_encoders: WeakValueDictionary[str, Encoder] = WeakValueDictionary()
_loading = threading.Lock()


def new_space(embedder: EmbedderSettings) -> VectorSpace:
    encoder = load_encoder(embedder)
    embeds = ("image" if encoder.takes_images else "text") if embedder.embeds == "auto" else embedder.embeds
    channels: list[Channel] = ["image", "text"] if embeds == "both" else [embeds]
    if "image" in channels and not encoder.takes_images:
        raise UsageError(f"The encoder {embedder.model} takes no images, so embedder.embeds cannot be {embeds}.")
    vector = fingerprint(encoder)
    skills = {channel: skill(encoder, on_images=channel == "image") for channel in channels}
    rounded = vector.astype(float).round(4).tolist()
    return VectorSpace(secrets.token_hex(6), asdict(embedder), len(vector), channels, rounded, skills)


def encoder_of(space: VectorSpace, threads: int | None = None) -> Encoder:
    encoder = load_encoder(EmbedderSettings(**space.embedder), threads)
    vector = fingerprint(encoder)
    if len(vector) != space.dimension or (space.fingerprint and np.dot(vector, space.fingerprint) < _SAME_WEIGHTS):
        raise DrpixelError(
            f"The weights of {space.embedder['model']} are not those that encoded this corpus; "
            "restore them, or run `drpixel reindex --force`."
        )
    return encoder


def query_encoder(space: VectorSpace) -> Encoder:
    """The space's encoder for queries, shared between corpora. Not on vLLM, which takes a GPU for one thread."""
    alike = replace(space, name="", embedder=space.embedder | {"backend": "auto"})
    with _loading:
        if (encoder := _query_encoders.get(key := repr(alike))) is None:
            encoder = _query_encoders[key] = encoder_of(alike)
        return encoder


def same_vectors(space: VectorSpace | None, embedder: EmbedderSettings | None) -> bool:
    if space is None or embedder is None:
        return space is None and embedder is None
    return asdict(embedder) | {"batch_size": 0} == space.embedder | {"batch_size": 0}


def require_same_vectors(space: VectorSpace | None, embedder: EmbedderSettings | None) -> None:
    if not same_vectors(space, embedder):
        built, asked = space.embedder["model"] if space else "none", embedder.model if embedder else "none"
        difference = "other settings for it" if built == asked else asked
        raise DrpixelError(
            f"This corpus was built with the embedder {built}, and the settings name {difference}; "
            "leave that setting out, or move the corpus with `drpixel reindex`."
        )
