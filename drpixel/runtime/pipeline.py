"""Streams work through Ray Data, and commits its results in waves so that a rerun does only what is missing."""

import gc
import logging
import os
import pickle
import queue
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from drpixel.errors import DrpixelError, first_line
from drpixel.runtime import ray_internals
from drpixel.runtime.cluster import capacity, cluster, cores, is_private
from drpixel.runtime.resources import require

Progress = Callable[[int, int], None]
"""Called with the count that is done, and the total."""

_STOP_SECONDS = 10
_WAVE_BYTES = 64 << 20  # results wait in the driver, so this bounds its memory


@dataclass(frozen=True)
class Stage:
    """One step of a pipeline. `start` runs on a worker and returns the function that is applied to each item there.

    On tasks `start` runs for every item; on actors once, which suits loading a model.
    An error from either ends the whole job, so a failure of one item belongs in its result.
    """

    start: Callable[[], Callable[[Any], Any]]
    actors: int = 0
    cpus: float = 1
    gpus: float = 0
    in_flight: int = 1  # items that an actor works on at once, in threads
    never_waits: bool = False  # so more tasks than cores would only evict each other from the CPU's cache


def resumable_map[Item](
    items: Iterable[Item],
    stages: Sequence[Stage],
    *,
    commit: Callable[[list[Any]], None],
    wave_seconds: float = 30,
    on_result: Callable[[Any], None] = lambda result: None,
) -> None:
    """Runs `stages` on each item, and hands each result to `commit` once, in no order.

    What had arrived is committed on an error or on Ctrl-C too. With nothing to do, Ray does not start.
    """
    todo = [pickle.dumps(item) for item in items]
    if not todo:
        return
    wave: list[Any] = []
    size, due = 0, time.monotonic() + wave_seconds
    with cluster(), closing(_stream_results(todo, stages)) as payloads:
        try:
            for payload in payloads:
                if payload:
                    result = pickle.loads(payload)
                    if isinstance(result, DrpixelError):
                        raise result
                    wave.append(result)
                    size += len(payload)
                    on_result(result)
                if wave and (time.monotonic() > due or size > _WAVE_BYTES):
                    full, wave = wave, []
                    commit(full)
                    size, due = 0, time.monotonic() + wave_seconds
        finally:
            if wave:
                commit(wave)


def _stream_results(todo: list[bytes], stages: Sequence[Stage]) -> Generator[bytes]:
    """Yields pickled results, and b"" while none comes, so that a slow item does not hold back a commit."""
    import ray

    require("GPU", [stage.gpus for stage in stages], "This job", "leave limits.gpus and ingest.gpus out")
    require("CPU", [stage.cpus for stage in stages], "This job", "add a node with more CPUs")
    dataset = _dataset(todo, stages)
    inbox: queue.Queue[bytes | BaseException | None] = queue.Queue(maxsize=16)

    def receive(bundles: Iterable[Any]) -> None:
        try:
            for bundle in bundles:
                for block in ray.get(bundle.block_refs):
                    for payload in block["item"].to_pylist():
                        inbox.put(payload)
            inbox.put(None)
        except ray.exceptions.RayError as error:
            inbox.put(DrpixelError(f"A worker died ({first_line(error)}); run this again to resume."))
        except BaseException as error:
            inbox.put(error)

    receiver = None
    try:
        with ray_internals.stoppable_bundles(dataset) as bundles:
            (receiver := threading.Thread(target=receive, args=[bundles], daemon=True)).start()
            while True:
                try:
                    message = inbox.get(timeout=0.25)
                except queue.Empty:
                    message = b""
                if message is None:
                    return
                if isinstance(message, BaseException):
                    raise message
                yield message
    finally:
        deadline = time.monotonic() + _STOP_SECONDS  # a thread that is still in Ray when that ends kills the process
        while receiver and receiver.is_alive() and time.monotonic() < deadline:
            with suppress(queue.Empty):
                inbox.get(timeout=0.02)


def _dataset(todo: list[bytes], stages: Sequence[Stage]) -> Any:
    import ray.data

    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    for handler in logging.getLogger("ray.data").handlers:
        if type(handler).__name__ == "PlainRayHandler":  # its console; its log file stays
            handler.setLevel(logging.CRITICAL)
    # Ray Data runs one task at a time until its autoscaler grants a budget, which takes seconds.
    # One stage on a cluster that cannot grow needs no budget.
    fixed = len(stages) == 1 and is_private()
    context.op_resource_reservation_enabled = not fixed
    most = min(capacity()[0], len(todo), cores() if stages[0].never_waits else len(todo))
    tasks = ray.data.TaskPoolStrategy(size=most if fixed else None)
    dataset = ray.data.from_blocks([_block([payload]) for payload in todo])
    for stage in stages:
        options = {"batch_size": None, "batch_format": "pyarrow", "num_cpus": stage.cpus, "num_gpus": stage.gpus}
        if stage.actors:
            pool = ray.data.ActorPoolStrategy(
                min_size=1,  # the job starts with whatever fits, and grows as resources come free
                max_size=stage.actors,
                initial_size=min(stage.actors, len(todo)),
                max_tasks_in_flight_per_actor=stage.in_flight + 1,
                max_concurrent_calls_per_actor=stage.in_flight,
                enable_true_multi_threading=stage.in_flight > 1,
            )
            dataset = dataset.map_batches(_Worker, fn_constructor_args=[stage], compute=pool, **options)
        else:
            dataset = dataset.map_batches(_task, fn_args=[stage], compute=tasks, **options)
    return dataset


def _block(payloads: list[bytes]) -> pa.Table:
    return pa.table({"item": pa.array(payloads, pa.large_binary())})


def _task(batch: pa.Table, stage: Stage) -> pa.Table:
    return _Worker(stage)(batch)


class _Worker:
    """Applies a stage to items. It starts late and returns its errors, as Ray restarts a failing actor forever."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._function: Callable[[Any], Any] | None = None
        self._starting = threading.Lock()

    def __call__(self, batch: pa.Table) -> pa.Table:
        items = (pickle.loads(payload.as_buffer()) for payload in batch["item"])
        return _block([pickle.dumps(self._apply(item)) for item in items])

    def _apply(self, item: Any) -> Any:
        if isinstance(item, DrpixelError):
            return item
        try:
            with self._starting:
                if self._stage.actors and not self._stage.gpus:  # Ray would let it see the GPUs that others hold
                    os.environ["CUDA_VISIBLE_DEVICES"] = ""
                if self._function is None:
                    self._function = self._stage.start()
                    if self._stage.actors:
                        gc.freeze()  # or each full collection would walk all that is imported and loaded
            return self._function(item)
        except DrpixelError as error:
            return error
        except Exception as error:
            traceback.print_exc()  # into the worker's log
            return DrpixelError(f"A worker could not go on ({type(error).__name__}: {first_line(error)}).")
