"""`train`: runs the training loop on Ray Train, or finds that it has been run."""

import json
import logging
import os
import secrets
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

from drpixel.api import Location
from drpixel.config import Settings
from drpixel.errors import DrpixelError, UsageError, first_line
from drpixel.models.identity import model_stamp
from drpixel.models.loading import best_device, require_vision
from drpixel.runtime import ray_internals
from drpixel.runtime.cluster import capacity, cluster, cores, is_private
from drpixel.runtime.ledger import digest
from drpixel.runtime.pipeline import Progress
from drpixel.runtime.resources import Resource, require
from drpixel.storage import absolute, filesystem, is_remote, remove_folder, storage_errors, write_whole
from drpixel.training.jsonl import ExampleFile, as_json, name_of
from drpixel.training.stage_settings import require_base_model

_KEYED_SETTINGS = ("rank", "alpha", "dropout", "epochs", "learning_rate", "batch", "seed")  # affect the adapter
_RESTARTS = 3
_SOURCE = "checkpoints/source.txt"


@dataclass(frozen=True)
class TrainReport:
    adapter: str
    settings: str
    steps: int
    first_loss: float
    last_loss: float
    failed: list[dict[str, str]]
    key: str  # of the data, the model and the settings


def train(source: ExampleFile, out: Location, settings: Settings, on_progress: Progress | None = None) -> TrainReport:
    """Trains an adapter into `out`. Called again with the same data, model and settings, it resumes."""
    require_base_model(settings)
    folder, examples = absolute(out), source.read()
    for line, example in examples.items():
        if any(turn.role == "assistant" and turn.loss_scale is None for turn in example.messages):
            raise DrpixelError(f"{source.uri}, line {line}, has a turn without loss_scale; run `drpixel weights`.")
    data = [digest(line, as_json(example)) for line, example in examples.items()]
    shaping = [getattr(settings.train, name) for name in _KEYED_SETTINGS]
    key = digest(data, model_stamp(settings.reader.model), asdict(settings.student), shaping)[:12]
    summary = f"{folder}/training.json"
    with storage_errors(f"read {summary}"), suppress(FileNotFoundError):
        earlier = TrainReport(**json.loads(filesystem(summary).cat_file(summary)))
        if earlier.key == key and filesystem(folder).exists(f"{folder}/adapter"):
            return earlier
        if earlier.key != key:
            raise UsageError(f"{folder} holds an adapter from other data or settings; name another --out.")

    if not os.path.isabs(model := settings.reader.model) or os.path.exists(model):  # else only workers may have it
        require_vision(model)
    write_whole(f"{folder}/{_SOURCE}", [source.uri.encode()])  # Ray Train would not say why it cannot write here
    with cluster():
        progress = _fit(source, folder, key, settings, on_progress)
    failed = [{"id": name_of(line, examples[line]), "reason": why} for line, why in sorted(progress.skipped.items())]
    if not (losses := [row["loss"] for row in progress.curves if row["tokens"]]):
        with storage_errors(f"write to {folder}"), suppress(FileNotFoundError):
            remove_folder(f"{folder}/checkpoints/{key}")  # or mending the cause would not help
        cause = f"At {failed[0]['id']}: {failed[0]['reason']}" if failed else "Every weight is 0."
        raise DrpixelError(f"Nothing in {source.uri} could be trained on. {cause}")
    outputs = f"{folder}/adapter", f"{folder}/settings.yaml"
    report = TrainReport(*outputs, len(progress.curves), losses[0], losses[-1], failed, key)
    write_whole(summary, [json.dumps(asdict(report), indent=1).encode()])
    return report


def has_begun(folder: str) -> bool:
    """Whether training in `folder` has reached a checkpoint or its end, at both of which it writes the curves."""
    with storage_errors(f"read {folder}"):
        return filesystem(folder).exists(f"{folder}/tensorboard")


def _fit(source: ExampleFile, folder: str, key: str, settings: Settings, on_progress: Progress | None) -> Any:
    import ray.train.torch
    from pyarrow.fs import FSSpecHandler, PyFileSystem
    from ray.util.queue import Queue

    from drpixel.training.sft.training_loop import train_loop

    logging.getLogger("ray.train").disabled = True
    updates, endings = Queue(actor_options={"num_cpus": 0}), []
    rendezvous = tempfile.TemporaryDirectory(prefix="drpixel-train-")  # NCCL uses it long after the start

    def listen() -> None:
        while (item := updates.get()) is not None:
            if not isinstance(item, tuple):
                endings.append(item)
            elif on_progress:
                on_progress(*item)

    trainer = ray.train.torch.TorchTrainer(
        lambda: train_loop(source, folder, settings, updates),
        torch_config=_private_config(rendezvous.name) if is_private() else None,
        scaling_config=_scaling(settings),
        run_config=ray.train.RunConfig(
            name=key,
            storage_path=f"{folder}/checkpoints".split("://")[-1],
            storage_filesystem=PyFileSystem(FSSpecHandler(filesystem(folder))) if is_remote(folder) else None,
            failure_config=ray.train.FailureConfig(max_failures=_RESTARTS),
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
        ),
    )
    controllers: list[Any] = []
    ray_internals.note_controllers(trainer, controllers)
    (listener := threading.Thread(target=listen, daemon=True)).start()
    try:
        trainer.fit()
    except KeyboardInterrupt:
        for controller in controllers:
            ray.kill(controller)  # and its workers with it
        raise
    except ray.train.TrainingFailedError as error:
        cause = next(iter(getattr(error, "worker_failures", {}).values()), getattr(error, "controller_failure", error))
        if isinstance(cause, DrpixelError):
            raise cause from None
        raise DrpixelError(f"Training failed ({first_line(cause)}); run this again to resume.") from None
    finally:
        rendezvous.cleanup()
        updates.put(None)
        listener.join()
        updates.shutdown(force=True)
    if isinstance(endings[-1], DrpixelError):
        raise endings[-1]
    return endings[-1]


def _scaling(settings: Settings) -> Any:
    import ray.train

    cpus, gpus = capacity()
    gpus = gpus if settings.limits.gpus is None else settings.limits.gpus
    workers = settings.train.workers or gpus or 1
    if gpus and is_private():
        best_device()  # names a GPU that torch cannot use, where NCCL would only say that it found none
    resource: Resource = "GPU" if gpus else "CPU"
    each = 1 if gpus else max(1, min(cpus, cores()) // workers)  # Ray gives torch a thread for each CPU
    require(resource, [each] * workers, "Training", "lower train.workers and limits.gpus")
    return ray.train.ScalingConfig(num_workers=workers, use_gpu=bool(gpus), resources_per_worker={resource: each})


def _private_config(folder: str) -> Any:
    """A TorchConfig whose workers meet through a file. By default they would open a port on every interface."""
    import ray
    from ray.train.torch import TorchConfig

    class Backend(TorchConfig().backend_cls):  # type: ignore[misc]
        def on_start(self, worker_group: Any, backend_config: Any) -> None:
            place, ranks = f"file://{folder}/{secrets.token_hex(8)}", range(len(worker_group))  # new for each restart
            group = backend_config.backend, place, len(ranks), backend_config.timeout_s
            ray.get([worker_group.execute_single_async(rank, _join, *group, rank) for rank in ranks])

    class Config(TorchConfig):
        backend_cls = Backend

    return Config()


def _join(backend: str, place: str, workers: int, seconds: float, rank: int) -> None:
    import torch.distributed

    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    torch.distributed.init_process_group(backend, place, timedelta(seconds=seconds), workers, rank)
