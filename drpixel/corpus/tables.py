"""The schemas and keys of the tables of pages, images and vectors."""

import secrets
from collections.abc import Iterable, Iterator, Sequence

import lance
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from drpixel.documents.page import Block
from drpixel.runtime.lance_table import versioned

MAX_PAGES = 65_535  # of one document

# A row belongs to the document with its `serial`, and its `key` is that serial plus the page number.
KEY_FIELDS = [pa.field("key", pa.int64()), pa.field("serial", pa.int64())]


def new_serials(taken: Iterable[int]) -> Iterator[int]:
    """Yields unused serials. They are random, so writers need not agree, and spaced to leave room for pages."""
    seen = {0, *taken}
    while True:
        if (serial := secrets.randbits(47) * (MAX_PAGES + 1)) not in seen:
            seen.add(serial)
            yield serial


def serial_of(key: int) -> int:
    return key - key % (MAX_PAGES + 1)


IMAGES = versioned([*KEY_FIELDS, pa.field("image", pa.large_binary(), metadata={"lance-encoding:compression": "none"})])
PAGES = versioned([*KEY_FIELDS, pa.field("text", pa.string()), pa.field("boxes", pa.list_(pa.float32()))])


def vector_schema(dimension: int) -> pa.Schema:
    return versioned([*KEY_FIELDS, pa.field("vector", pa.list_(pa.float16(), dimension))])


def image_rows(keys: ArrayLike, serials: ArrayLike, images: Sequence[bytes]) -> pa.Table:
    offsets = np.cumsum([0, *map(len, images)])  # Arrow's own builder would copy the images several times
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(images))]
    column = pa.Array.from_buffers(pa.large_binary(), len(images), buffers)
    return pa.table([keys, serials, column], schema=IMAGES)


def page_rows(keys: ArrayLike, serials: ArrayLike, pages: Sequence[Sequence[Block]]) -> pa.Table:
    texts = ["\n\n".join(block.text for block in blocks) for blocks in pages]
    boxes = [[edge for block in blocks for edge in block.box] for blocks in pages]
    return pa.table([keys, serials, texts, boxes], schema=PAGES)


def blocks_of(text: str, boxes: Sequence[float]) -> tuple[Block, ...]:
    corners = zip(boxes[::4], boxes[1::4], boxes[2::4], boxes[3::4], strict=True)
    return tuple(map(Block, text.split("\n\n"), corners, strict=False))


def vector_rows(keys: ArrayLike, serials: ArrayLike, vectors: ArrayLike) -> pa.Table:
    values = np.asarray(vectors, np.float16)
    column = pa.FixedSizeListArray.from_arrays(values.reshape(-1), values.shape[1])
    return pa.table([keys, serials, column], schema=vector_schema(values.shape[1]))


def one_of(column: str, numbers: Iterable[int]) -> str:
    """A SQL filter for `column IN numbers`. It takes only integers, so that no user's text reaches Lance's SQL."""
    listed = ",".join(str(int(number)) for number in numbers)
    return f"{column} IN ({listed})" if listed else "false"


def images_at(images: lance.LanceDataset, keys: Iterable[int]) -> dict[int, bytes]:
    """The PNGs of those keys that the table has."""
    table = images.to_table(["key", "image"], filter=one_of("key", keys))
    return dict(zip(table["key"].to_pylist(), table["image"].to_pylist(), strict=True))


def keys_lacking(
    pages: lance.LanceDataset, serials: Iterable[int], other: lance.LanceDataset, *, with_text: bool = False
) -> NDArray[np.int64]:
    """In order, the keys of those documents' pages that have no row in `other`."""
    rows = pages.to_table(["key", "serial"], filter="text != ''" if with_text else None)
    wanted = rows["key"].to_numpy()[np.isin(rows["serial"].to_numpy(), list(serials))]
    return np.setdiff1d(wanted, other.to_table(["key"])["key"].to_numpy())
