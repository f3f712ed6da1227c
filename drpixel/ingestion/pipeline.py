"""Runs the tasks that make pages on Ray Data, and hands what they make to the corpus's writer."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from drpixel.corpus.batch import Batch, counting
from drpixel.corpus.upkeep import tidy
from drpixel.corpus.writer import NewDocument, Writer
from drpixel.errors import DrpixelError
from drpixel.index import extend_indexes
from drpixel.ingestion.metrics import reporting
from drpixel.runtime.cluster import cluster
from drpixel.runtime.pipeline import Progress, Stage, resumable_map
from drpixel.storage import patiently

_UPKEEP_SECONDS = 600


@patiently()
def write_documents(
    writer: Writer,
    new_documents: Sequence[NewDocument],
    tasks: Iterable[Any],
    stages: Sequence[Stage],
    wave_seconds: float,
    on_progress: Progress | None,
) -> None:
    """Runs the tasks and commits their batches, which together must hold every page of `new_documents`."""
    writer.expect(new_documents)
    done, total = 0, sum(new.pages for new in new_documents)
    count, tidied = counting(total, on_progress), time.monotonic()

    def on_batch(batch: Batch) -> None:
        nonlocal done, tidied
        done += sum(batch.handled.values())
        count(batch)
        if time.monotonic() > tidied + _UPKEEP_SECONDS:  # not in `commit`, which Ctrl-C waits for
            tidy(writer.corpus, extend_indexes)
            tidied = time.monotonic()

    # The lock keeps an erasure from the files that workers have written, until they are committed.
    with cluster(), writer.corpus.lock(), reporting(total, lambda: (done, writer.failed)):
        resumable_map(tasks, stages, commit=writer.commit, wave_seconds=wave_seconds, on_result=on_batch)
    if left := [new.files[0].source for new in writer.expected.values()]:
        raise DrpixelError(f"Not every page of {left[0]} came back from the workers; run this again.")


def packed[Item](work: Iterable[tuple[Item, int, int]], size: int) -> Iterator[list[tuple[Item, int, int]]]:
    """Packs pages into tasks of like cost: short documents share one, and long ones are spread over several.

    A document comes with its number of pages and the cost of one, and leaves with the start and end of a slice.
    """
    task, room = [], size
    for document, pages, cost in work:
        first = 0
        while first < pages:
            end = min(pages, first + math.ceil(room / cost))
            task.append((document, first, end))
            first, room = end, room - (end - first) * cost
            if room <= 0:
                yield task
                task, room = [], size
    if task:
        yield task
