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
from drpixel.runtime.pipeline import Progress, Stage, resumable_map

_UPKEEP_SECONDS = 600


def write_documents(
    writer: Writer,
    arrivals: Sequence[NewDocument],
    tasks: Iterable[Any],
    stages: Sequence[Stage],
    wave_seconds: float,
    on_progress: Progress | None,
) -> None:
    """`stages` turn each task into a Batch, and together those hold every page of `arrivals`."""
    writer.expect(arrivals)
    count, tidied = counting(sum(arrival.pages for arrival in arrivals), on_progress), time.monotonic()

    def arrived(batch: Batch) -> None:
        nonlocal tidied
        count(batch)
        if time.monotonic() > tidied + _UPKEEP_SECONDS:  # not in `commit`, which Ctrl-C waits for
            tidy(writer.corpus, extend_indexes)
            tidied = time.monotonic()

    resumable_map(tasks, stages, commit=writer.commit, wave_seconds=wave_seconds, on_result=arrived)
    if left := [arrival.files[0].source for arrival in writer.expected.values()]:
        raise DrpixelError(f"Not every page of {left[0]} came back from the workers; run this again.")


def packed[Item](work: Iterable[tuple[Item, int, int]], size: int) -> Iterator[list[tuple[Item, int, int]]]:
    """Tasks of like cost: short documents share one, and long ones are spread over several.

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
