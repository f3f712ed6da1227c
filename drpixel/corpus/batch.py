"""The batch that a worker returns for one task, and a progress counter for batches."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa
from lance.fragment import FragmentMetadata
from PIL.Image import Image

from drpixel.corpus.records import Channel
from drpixel.documents.records import FailureCause
from drpixel.runtime.pipeline import Progress


@dataclass
class Batch:
    """The rows that one task produced, for the driver to commit. Images go straight to storage."""

    pages: pa.Table
    handled: dict[int, int] = field(default_factory=dict)  # pages of each serial, those that failed included
    fragments: list[FragmentMetadata] = field(default_factory=list)
    pictures: list[Image] = field(default_factory=list)  # for the encoder, one for each row of `pages`
    vectors: dict[Channel, pa.Table] = field(default_factory=dict)
    whole: bool = False  # embed each text as it is, not as passages
    titles: dict[int, str] = field(default_factory=dict)
    troubles: dict[int, FailureCause] = field(default_factory=dict)


def counting(total: int, on_progress: Progress | None) -> Callable[[Batch], None]:
    done = 0

    def count(batch: Batch | None) -> None:
        nonlocal done
        done += sum(batch.handled.values()) if batch else 0
        if on_progress:
            on_progress(done, total)

    count(None)
    return count
