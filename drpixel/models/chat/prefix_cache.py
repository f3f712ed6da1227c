"""The attention caches of recent prompts, so that an episode's next turn computes only what is new."""

import hashlib
import operator
from functools import lru_cache
from itertools import takewhile
from typing import Any

from drpixel.models.chat.template import Prompt


class PrefixCache:
    """A least-recently-used store of attention caches, with at most `capacity` tokens in all."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._kept: list[tuple[list[Any], Any]] = []

    def take(self, prompt: Prompt, limit: int) -> tuple[int, Any]:
        """Removes the cache that covers most of the first `limit` tokens. Returns that count, and it."""
        wanted = _keys(prompt)[:limit]
        best, choice = 0, 0
        for index, (keys, cache) in enumerate(self._kept):
            shared = _shared(keys, wanted, prompt)
            # Cutting off most of a cache would rob another episode for the sake of a system prompt.
            usable = shared == len(keys) or (can_rewind(cache) and 2 * shared >= len(keys))
            if usable and shared > best:
                best, choice = shared, index
        if not best:
            return 0, None
        keys, cache = self._kept.pop(choice)
        if best < len(keys):
            cache.crop(best - len(keys))
        return best, cache

    def keep(self, prompt: Prompt, written: list[int], cache: Any) -> None:
        """Stores a cache, which holds the start of the prompt, or all of it and the start of the reply."""
        self._kept.append(((_keys(prompt) + written)[: cache.get_seq_length()], cache))
        while len(self._kept) > 16 or sum(len(keys) for keys, _ in self._kept) > self._capacity:
            self._kept.pop(0)


def can_rewind(cache: Any) -> bool:
    """Whether the cache can be cut back to a prefix. Those of linear attention and sliding windows cannot."""
    return all(type(layer).__name__ == "DynamicLayer" for layer in cache.layers)


def shared_tokens(one: Prompt, other: Prompt, limit: int) -> int:
    """How many of the first `limit` tokens they have in common, without splitting an image."""
    return _shared(_keys(one), _keys(other)[:limit], other)


def _shared(keys: list[Any], wanted: list[Any], prompt: Prompt) -> int:
    shared = sum(takewhile(bool, map(operator.eq, keys, wanted)))
    return next((image.start for image in prompt.images if image.start < shared < image.end), shared)


@lru_cache(maxsize=128)
def _digest(png: bytes) -> bytes:
    return hashlib.sha256(png).digest()


def _keys(prompt: Prompt) -> list[Any]:
    """The prompt's ids, with each image's digest as its first token. Images of one size have the same ids."""
    keys: list[Any] = list(prompt.ids)
    for image in prompt.images:
        keys[image.start] = _digest(image.png)
    return keys
