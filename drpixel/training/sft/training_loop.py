"""The training loop that each Ray Train worker runs."""

import math
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray.train.torch
import torch

from drpixel.config import Settings
from drpixel.errors import DrpixelError, require_format
from drpixel.models.loading import best_device
from drpixel.training.example import Example
from drpixel.training.jsonl import ExampleFile
from drpixel.training.sft.gradients import backward, batches, learning_rate
from drpixel.training.sft.loss import LoraModel
from drpixel.training.sft.outputs import write_adapter, write_curves
from drpixel.training.student import Student
from drpixel.training.token_sequences import Weighted, load_pictures, weighted

FORMAT = 1  # of a checkpoint


@dataclass
class Progress:
    curves: list[dict[str, float]] = field(default_factory=list)  # a row for each step that is done
    skipped: dict[int, str] = field(default_factory=dict)


def train_loop(source: ExampleFile, out: str, settings: Settings, to_driver: Any) -> None:
    """Trains on one worker. The queue `to_driver` gets (step, total) pairs, then the Progress or an error."""
    options, is_rank_zero = settings.train, ray.train.get_context().get_world_rank() == 0
    examples = source.read()
    learner, student = _load(source, settings)
    optimizer = torch.optim.AdamW(learner.adapter.values(), weight_decay=0, fused=True)
    progress = _restore(learner, optimizer)

    def prepare(example: Example) -> Weighted:
        pictures = load_pictures(example, source, settings.student.max_pixels)
        return weighted(student.template, example, pictures, student.max_tokens)

    plan = list(batches(list(examples), options))
    for step in range(len(progress.curves), len(plan)):
        batch = {line: examples[line] for line in plan[step]}
        measured = backward(learner, batch, prepare, f"{options.seed} {step}", options.shard)
        norm = torch.nn.utils.clip_grad_norm_(learner.adapter.values(), 1.0).item()
        if not math.isfinite(norm):  # on every worker alike, so none is left waiting
            to_driver.put(DrpixelError(f"The gradient of step {step + 1} is not finite; lower train.learning_rate."))
            return
        optimizer.param_groups[0]["lr"] = rate = learning_rate(step, len(plan), options.learning_rate)
        if measured.tokens:
            optimizer.step()
        progress.skipped |= measured.skipped
        row = {"loss": measured.loss, "tokens": measured.tokens, "gradient_norm": norm, "learning_rate": rate}
        progress.curves.append(row | {"time": time.time()})
        if (step + 1) % options.checkpoint_steps == 0:
            _checkpoint(learner, optimizer, progress, out, is_rank_zero)
        if is_rank_zero:
            to_driver.put((step + 1, len(plan)))
    if is_rank_zero:
        write_curves(progress.curves, out)
        if any(row["tokens"] for row in progress.curves):
            write_adapter(learner, next(iter(examples.values())), settings, out)
        to_driver.put(progress)


def _load(source: ExampleFile, settings: Settings) -> tuple[LoraModel, Student]:
    alone = ray.train.get_context().get_world_size() == 1
    device = str(ray.train.torch.get_device())
    device = best_device() if device == "cpu" and alone else device
    student = Student(settings, source.folder, device=device, in_parts=settings.train.shard)
    learner = LoraModel(student, settings.train)
    if settings.train.shard:
        learner.shard()
    return learner, student


def _checkpoint(learner: LoraModel, optimizer: Any, progress: Progress, out: str, is_rank_zero: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if is_rank_zero:  # every worker has the same adapter and optimizer
            state = {"format": FORMAT, "adapter": learner.adapter, "optimizer": optimizer.state_dict()}
            torch.save(state | {"progress": vars(progress)}, Path(folder, "state.pt"))
            write_curves(progress.curves, out)
        ray.train.report(progress.curves[-1], ray.train.Checkpoint.from_directory(folder) if is_rank_zero else None)


def _restore(learner: LoraModel, optimizer: Any) -> Progress:
    if not (checkpoint := ray.train.get_checkpoint()):
        return Progress()
    with checkpoint.as_directory() as folder:
        state = torch.load(Path(folder, "state.pt"), "cpu")
    require_format("The checkpoint", state["format"], FORMAT)
    for name, parameter in learner.adapter.items():
        parameter.data.copy_(state["adapter"][name])
    optimizer.load_state_dict(state["optimizer"])
    return Progress(**state["progress"])
