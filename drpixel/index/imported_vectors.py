"""Checks an encoder against imported vectors, which came without a fingerprint of the encoder that made them."""

from functools import partial

import numpy as np

from drpixel.corpus.records import VectorSpace
from drpixel.corpus.store import Corpus
from drpixel.corpus.tables import images_at
from drpixel.errors import DrpixelError
from drpixel.index.vector_spaces import encoder_of
from drpixel.models.encoders import Encoder
from drpixel.models.images import decode
from drpixel.runtime.cluster import capacity
from drpixel.runtime.pipeline import Stage, resumable_map

_SAME_WEIGHTS = 0.9  # a cosine; lower than for fingerprints, as other software prepared the images
_PAGES = 3  # one that matches is enough


def require_same_weights(corpus: Corpus, space: VectorSpace, encoder: Encoder | None = None) -> None:
    """Encodes a stored page again, and raises unless that gives its stored vector."""
    if space.fingerprint:
        return
    encoder = encoder or encoder_of(space)
    with corpus.reading():
        rows = corpus.vectors(space, "image").open().head(_PAGES).to_pylist()
        images = images_at(corpus.images.open(), [row["key"] for row in rows])
    pages = [(images[row["key"]], np.float32(row["vector"])) for row in rows if row["key"] in images]
    cosines = (encoder.images([decode(image)])[0] @ vector for image, vector in pages if encoder.takes_images)
    if pages and not any(cosine >= _SAME_WEIGHTS for cosine in cosines):
        raise DrpixelError(
            f"The weights of {space.embedder['model']} do not give the vectors that were imported into this corpus; "
            "restore those that made them, or run `drpixel reindex --force`."
        )


def require_same_weights_on_worker(corpus: Corpus, space: VectorSpace | None) -> None:
    """The same check before an ingest, whose driver may lack a GPU or the memory. Needs Ray to be up."""
    if space and not space.fingerprint:
        stage = Stage(lambda: partial(require_same_weights, corpus), actors=1, cpus=0.5, gpus=min(1, capacity()[1]))
        resumable_map([space], [stage], commit=lambda results: None)
