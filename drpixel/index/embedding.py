"""The stage that gives pages their vectors, fitted to the cluster's CPUs or GPUs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from drpixel.config import Settings
from drpixel.config.corpus import EmbedderSettings
from drpixel.corpus.batch import Batch
from drpixel.corpus.records import Channel, VectorSpace
from drpixel.corpus.tables import vector_rows
from drpixel.documents.records import FailureCause
from drpixel.documents.text import passages
from drpixel.index.vector_spaces import encoder_of, new_space
from drpixel.models.encoders import Encoder, is_light
from drpixel.models.encoders.encoder import NotFinite
from drpixel.runtime.cluster import CORES_PER_MODEL, capacity, cluster, cores
from drpixel.runtime.pipeline import Stage, resumable_map


def describe(embedder: EmbedderSettings) -> VectorSpace:
    """Makes the embedder's vector space. A large model loads on a worker, as the driver may lack a GPU or memory."""
    if is_light(embedder):
        return new_space(embedder)
    spaces: list[VectorSpace] = []
    with cluster():
        stage = Stage(lambda: new_space, actors=1, cpus=0.5, gpus=min(1, capacity()[1]))
        resumable_map([embedder], [stage], commit=spaces.extend)
    return spaces[0]


def plan(prepare: Callable[[Any], Batch], space: VectorSpace | None, settings: Settings) -> tuple[list[Stage], int]:
    """The stages from a task to its vectors, and how many pages a task should have. Needs Ray to be up."""
    if space is None or settings.embedder is None:
        return [Stage(lambda: prepare)], 64
    space = replace(space, embedder=space.embedder | {"batch_size": settings.embedder.batch_size})
    if is_light(settings.embedder):
        # It loads in a moment, so the task that renders can also embed, and no core waits for another.
        return [Stage(lambda: lambda task: embed(_light_encoder(space), space, prepare(task)), never_waits=True)], 32
    cpus, gpus = capacity()
    if gpus := gpus if settings.ingest.gpus is None else settings.ingest.gpus:
        actors = Stage(partial(_start, space), actors=gpus, cpus=0, gpus=1)
        return [Stage(lambda: prepare), actors], 32
    # The actors reserve half of the CPUs at most: with none left for tasks, Ray Data would wait forever.
    count = max(1, cpus // CORES_PER_MODEL)
    actors = Stage(partial(_start, space), actors=count, cpus=min(cpus, CORES_PER_MODEL) / 2 // 1 or 0.5)
    return [Stage(lambda: prepare, cpus=0.5), actors], 8 if "image" in space.channels else 32


def _start(space: VectorSpace) -> Callable[[Batch], Batch]:
    return partial(embed, encoder_of(space, min(cores(), CORES_PER_MODEL)), space)


_light: dict[str, Encoder] = {}


def _light_encoder(space: VectorSpace) -> Encoder:
    if space.name not in _light:
        _light.clear()
        _light[space.name] = encoder_of(space)
    return _light[space.name]


def embed(encoder: Encoder, space: VectorSpace, batch: Batch) -> Batch:
    """Adds the vectors of its pages to the batch. A vector that is not finite fails only its own document."""
    serials = batch.pages["serial"].to_pylist()
    for channel in space.channels:
        try:
            tables = _vectors(encoder, channel, batch, range(len(serials)))
        except NotFinite:
            tables = []
            for serial in set(serials):
                try:
                    tables += _vectors(encoder, channel, batch, [i for i, own in enumerate(serials) if own == serial])
                except NotFinite:
                    batch.troubles[serial] = FailureCause("the encoder gave a page a vector that is not finite", False)
        if tables:
            batch.vectors[channel] = pa.concat_tables(tables)
    batch.pictures = []
    return batch


def _vectors(encoder: Encoder, channel: Channel, batch: Batch, rows: Sequence[int]) -> list[pa.Table]:
    """One vector for a page's image, or one for each of its passages."""
    inputs: list[tuple[int, Any]]
    if channel == "image":
        inputs = [(row, batch.pictures[row]) for row in rows]
    else:
        texts = [(row, batch.pages["text"][row].as_py()) for row in rows]
        inputs = texts if batch.whole else [(row, part) for row, text in texts for part in passages(text)]
    if not inputs:
        return []
    owners = batch.pages.take([row for row, _ in inputs])
    encode = encoder.images if channel == "image" else encoder.passages
    return [vector_rows(owners["key"], owners["serial"], encode([item for _, item in inputs]))]
