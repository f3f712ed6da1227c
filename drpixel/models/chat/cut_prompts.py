"""Notices from its token count that a server has cut a prompt to fit, as Ollama does without an error.

Ollama first drops whole messages from the start. If that is not enough, it keeps as many tokens as its context holds,
or half of them and two more.
"""

import io
import math
from collections.abc import Sequence

from PIL import Image

from drpixel.models.chat.messages import Message

_SMALLEST_CONTEXT = 1024
_SLACK = 0.9


class CutDetector:
    """Models differ fortyfold in the tokens that they spend on a page, so it learns that from its replies."""

    def __init__(self) -> None:
        self._per_image = self._per_pixel = 0.0

    def was_cut(self, messages: Sequence[Message], tokens: int) -> bool:
        if tokens < _SMALLEST_CONTEXT:
            return False
        sizes = [math.prod(Image.open(io.BytesIO(png)).size) for message in messages for png in message.images]
        # Earlier turns are left out of the least, as a template may drop their reasoning.
        letters = sum(len(message.text) for message in messages if message.role != "assistant")
        learnt = sum(min(self._per_image, self._per_pixel * size) for size in sizes)
        least = letters / 8 + _SLACK * learnt
        likely = letters / 8 + learnt if learnt else _SLACK * (letters / 4 + sum(sizes) / 1024)
        at_a_limit = tokens - 2 ** round(math.log2(tokens)) in (-1, 0, 2)
        if tokens < (max(least, likely) if at_a_limit else least):
            return True
        most_text = 500 + sum(len(message.text) + len(str(message.fields)) for message in messages) / 2
        if sizes and tokens - most_text > learnt:
            self._per_image, self._per_pixel = (tokens - most_text) / len(sizes), (tokens - most_text) / sum(sizes)
        return False
