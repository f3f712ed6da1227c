"""Draws a trajectory as one HTML page, with each step shaded by its weight."""

import base64
from contextlib import suppress

from jinja2 import Environment, PackageLoader, StrictUndefined

from drpixel.errors import DrpixelError
from drpixel.training.credit.training_file import Weighed
from drpixel.training.example import IMAGE
from drpixel.training.jsonl import ExampleFile
from drpixel.training.token_sequences import load_picture

_TEMPLATES = Environment(loader=PackageLoader("drpixel.training"), undefined=StrictUndefined, autoescape=True)
_THUMBNAIL = 150_000  # pixels


def shaded(weighed: Weighed, source: ExampleFile) -> str:
    images = (_thumbnail(source.resolve(image)) for image in weighed.example.images)
    steps, turns = weighed.steps, []
    for place, turn in enumerate(weighed.example.messages):
        pictures = list(filter(None, (next(images, "") for _ in range(turn.image_count))))
        turns.append({"turn": turn, "weight": steps.get(place), "pictures": pictures})
    page = _TEMPLATES.get_template("shaded.html")
    return page.render(turns=turns, answer=weighed.weights.answer, question=weighed.example.question, mark=IMAGE)


def _thumbnail(uri: str) -> str:
    """An image in base64, or "" if it cannot be read: a credit file is often at hand without its images."""
    with suppress(DrpixelError):
        return base64.b64encode(load_picture(uri, _THUMBNAIL)).decode()
    return ""
