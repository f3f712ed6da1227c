"""Messages to tokens, for inference and training alike.

The model's chat template is run on placeholders and supplies only the frame around each message. So it cannot
drop or rewrite earlier reasoning, and a special token spelled out in a message is tokenised as plain text.
"""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import Any

from PIL import Image
from tokenizers import Tokenizer
from transformers import AutoProcessor

from drpixel.models.chat.messages import Message

_SLOT = "\ue000{}\ue001"
_EMPTY_THOUGHT = re.compile(r"<think>\s*</think>\s*(?=\ue000)")


@dataclass(frozen=True)
class PlacedImage:
    png: bytes
    start: int  # its tokens, with any markers between tiles
    end: int


@dataclass(frozen=True)
class Prompt:
    ids: list[int]
    images: list[PlacedImage]
    # Each token's message and its characters within `Message.text`; None for the frame and for images.
    origins: list[tuple[int, int, int] | None]
    opening: str  # what the template has already written of the reply: `<think>` for a thinking model

    def span(self, message: int, start: int = 0, end: int | None = None) -> range:
        """The tokens whose last character lies in `messages[message].text[start:end]`."""
        inside = [
            index
            for index, origin in enumerate(self.origins)
            if origin and origin[0] == message and start < origin[2] and (end is None or origin[2] <= end)
        ]
        return range(inside[0], inside[-1] + 1) if inside else range(0)


@dataclass(frozen=True)
class _Text:
    text: str
    message: int | None = None
    offset: int = 0


class ChatTemplate:
    def __init__(self, folder: Path) -> None:
        self.processor = AutoProcessor.from_pretrained(folder)
        tokenizer = self.processor.tokenizer
        self._plain = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self._plain.no_padding()
        self._plain.no_truncation()
        self._plain.encode_special_tokens = True
        self._special = {
            token.content: index for index, token in tokenizer.added_tokens_decoder.items() if token.special
        }
        self._markers = re.compile(f"({'|'.join(map(re.escape, sorted(self._special, key=len, reverse=True)))})")
        self._lock = Lock()  # the processor's tokenizer changes its own state on every call
        self._image_ids = lru_cache(maxsize=256)(self._blank_image_ids)
        closed = self.encode([Message("user", ("?",)), Message("assistant", ("!",))], for_reply=False)
        self.end_of_turn: list[int] = closed.ids[closed.span(1).stop :]

    def encode(self, messages: Sequence[Message], *, for_reply: bool = True, think: bool = True) -> Prompt:
        """Tokenises messages. `for_reply` opens an assistant turn; without `think`, one that skips reasoning."""
        frame = self._frame(messages, for_reply, think)
        ids: list[int] = []
        images: list[PlacedImage] = []
        origins: list[tuple[int, int, int] | None] = []
        for is_text, group in groupby(self._pieces(frame, messages), lambda piece: isinstance(piece, _Text)):
            pieces: list[Any] = list(group)
            if is_text:  # tokenised together, since tokens may cross from frame to message
                encoding = self._plain.encode("".join(piece.text for piece in pieces), add_special_tokens=False)
                ids += encoding.ids
                origins += _origins(encoding.offsets, pieces)
                continue
            for piece in pieces:
                added = [piece] if isinstance(piece, int) else self._image_ids(Image.open(io.BytesIO(piece)).size)
                if isinstance(piece, bytes):
                    images.append(PlacedImage(piece, len(ids), len(ids) + len(added)))
                ids += added
                origins += [None] * len(added)
        opening = re.search(r"<think>\s*$", frame)
        return Prompt(ids, images, origins, opening[0] if opening else "")

    def pixels(self, png: bytes) -> dict[str, Any]:
        """The arguments of the model's `get_image_features`."""
        inputs = self._process(Image.open(io.BytesIO(png)).convert("RGB"))
        return {name: value for name, value in inputs.items() if "pixel" in name or name.startswith("image")}

    def decode(self, ids: Sequence[int]) -> str:
        return self._plain.decode(list(ids), skip_special_tokens=True)

    def _frame(self, messages: Sequence[Message], for_reply: bool, think: bool) -> str:
        outline = [
            {
                "role": message.role,
                "content": [
                    {"type": "text", "text": _SLOT.format(index)} if isinstance(part, str) else {"type": "image"}
                    for part in message.parts
                ],
            }
            for index, message in enumerate(messages)
        ]
        frame = self.processor.tokenizer.apply_chat_template(
            outline,
            chat_template=self.processor.chat_template,
            tokenize=False,
            add_generation_prompt=for_reply,
            enable_thinking=think,
        )
        return _EMPTY_THOUGHT.sub("", frame)

    def _pieces(self, frame: str, messages: Sequence[Message]) -> Iterator[_Text | int | bytes]:
        """Runs of text, ids of the frame's special tokens, and images, in order."""
        images = (png for message in messages for png in message.images)
        texts = [(part for part in message.parts if isinstance(part, str)) for message in messages]
        offsets = [0] * len(messages)
        for place, chunk in enumerate(re.split(_SLOT.format(r"(\d+)"), frame)):
            if place % 2:
                index = int(chunk)
                text = next(texts[index])
                yield _Text(text, index, offsets[index])
                offsets[index] += len(text)
                continue
            for piece in filter(None, self._markers.split(chunk)):
                if piece == self.processor.image_token:
                    yield next(images)
                else:
                    yield self._special.get(piece, _Text(piece))

    def _blank_image_ids(self, size: tuple[int, int]) -> list[int]:
        return self._process(Image.new("RGB", size))["input_ids"][0].tolist()

    def _process(self, image: Image.Image) -> Any:
        options = {}
        reader = self.processor.image_processor
        if tile := getattr(reader, "max_image_size", None):
            # SmolVLM would blow every image up to its largest grid of tiles, at up to 17 times the cost.
            side = tile["longest_edge"] * max(1, round(max(image.size) / tile["longest_edge"]))
            options["size"] = {"longest_edge": min(side, reader.size["longest_edge"])}
        with self._lock:
            token = self.processor.image_token
            return self.processor(text=token, images=[image], add_special_tokens=False, return_tensors="pt", **options)


def _origins(offsets: list[tuple[int, int]], pieces: list[_Text]) -> Iterator[tuple[int, int, int] | None]:
    current, base = 0, 0
    for start, end in offsets:
        while current + 1 < len(pieces) and end > base + len(pieces[current].text):
            base += len(pieces[current].text)
            current += 1
        piece = pieces[current]
        shift = piece.offset - base
        yield None if piece.message is None else (piece.message, max(start, base) + shift, end + shift)
