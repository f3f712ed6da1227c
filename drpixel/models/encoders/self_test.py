"""Fingerprints an encoder, and tests whether it can match easy queries to their pages."""

import textwrap
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from drpixel.models.encoders.encoder import Encoder, Vectors

_PAGES = {
    "How do I bake bread?": "Knead flour, water and yeast into a dough, let it rise, and bake the loaf in a hot oven.",
    "planets of the solar system": "Mars and Jupiter orbit the Sun, and a telescope shows their moons at night.",
    "company earnings report": "Quarterly revenue rose and net profit doubled, so shareholders get a dividend.",
    "treatment of an infection": "The doctor gave the patient antibiotics, and the fever fell within three days.",
    "training a neural network": "Gradient descent updates the weights of each layer to lower the model's loss.",
    "result of the football match": "The striker scored two goals in the second half and the team won the cup.",
    "ending a rental contract": "The tenant may terminate the lease by giving the landlord written notice.",
    "a volcano erupts": "Lava and ash poured from the crater as magma rose inside the mountain.",
}


def fingerprint(encoder: Encoder) -> Vectors:
    return encoder.queries(["Which page of the report shows the measured result?"])[0]


def skill(encoder: Encoder, *, on_images: bool) -> float:
    """1 if it matches eight easy queries to their pages, falling to 0 where it gets half of them or fewer."""
    texts = list(_PAGES.values())
    pages = encoder.images(_printed(texts)) if on_images else encoder.passages(texts)
    found = (encoder.queries(list(_PAGES)) @ pages.T).argmax(1) == np.arange(len(texts))
    return max(0.0, 2 * float(found.mean()) - 1)


def _printed(texts: Sequence[str]) -> list[Image.Image]:
    pages = [Image.new("RGB", (448, 448), "white") for _ in texts]
    for page, text in zip(pages, texts, strict=True):
        ImageDraw.Draw(page).text((24, 24), textwrap.fill(text, 28), "black", ImageFont.load_default(26))
    return pages
