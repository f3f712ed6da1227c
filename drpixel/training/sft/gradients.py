"""One update of weighted fine-tuning, with the same result however a batch is spread over workers."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as distributed

from drpixel.config.training import TrainSettings
from drpixel.errors import DrpixelError
from drpixel.models.chat import Message
from drpixel.training.example import Example
from drpixel.training.sft.loss import LoraModel
from drpixel.training.token_sequences import Unusable, Weighted

_IMAGE_CHARACTERS = 2400  # of text, that cost about as much as an image
_WARM_UP = 0.05


@dataclass(frozen=True)
class Measured:
    loss: float
    tokens: int  # that have a weight
    skipped: dict[int, str]  # why, by line


def batches(lines: Sequence[int], settings: TrainSettings) -> Iterator[list[int]]:
    for epoch in range(settings.epochs):
        order = random.Random(f"{settings.seed} {epoch}").sample(lines, len(lines))
        yield from (order[start : start + settings.batch] for start in range(0, len(order), settings.batch))


def balanced(batch: Mapping[int, Example], workers: int) -> list[list[int]]:
    """Splits a batch's lines among the workers. The longest trajectory left goes to the one with least to do."""
    costs = {
        line: sum(len(turn.content) for turn in example.messages) + _IMAGE_CHARACTERS * len(example.images)
        for line, example in batch.items()
    }
    shares: list[list[int]] = [[] for _ in range(workers)]
    for line in sorted(costs, key=lambda line: -costs[line]):
        min(shares, key=lambda share: sum(costs[other] for other in share)).append(line)
    return shares


def learning_rate(step: int, steps: int, peak: float) -> float:
    """A linear warm-up, then a cosine."""
    warm = math.ceil(_WARM_UP * steps)
    return peak * ((step + 1) / warm if step < warm else (1 + math.cos(math.pi * (step - warm) / (steps - warm))) / 2)


def backward(
    learner: LoraModel, batch: Mapping[int, Example], prepare: Callable[[Example], Weighted], seed: str, sharded: bool
) -> Measured:
    """Leaves on every worker the gradient of the batch's loss: its weighted sum, over the tokens that have a weight.

    Dividing by the sum of the weights, or for each trajectory, would undo the method.
    """
    rank, workers = (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
    shares = balanced(batch, workers)
    loss, tokens, passes, skipped = 0.0, 0, 0, {}
    learner.zero_grad()
    with ThreadPoolExecutor(1) as loader:  # reads the next one's images meanwhile
        for line, sequence in [(line, loader.submit(prepare, batch[line])) for line in shares[rank]]:
            try:
                weighted = sequence.result()
            except Unusable as error:
                skipped[line] = str(error)
                continue
            torch.manual_seed(random.Random(f"{seed} {line}").getrandbits(63))  # dropout follows the example
            try:
                (total := learner(weighted)).backward()
            except torch.OutOfMemoryError:
                problem = f"Line {line}, of {len(weighted.prompt.ids):,} tokens, does not fit in memory"
                raise DrpixelError(f"{problem}; lower student.max_tokens to leave it out.") from None
            loss, tokens, passes = loss + total.item(), tokens + sum(map(bool, weighted.weights)), passes + 1
    for _ in range(max(map(len, shares)) - passes if sharded else 0):  # the others need this worker's layers
        prompt = learner.network.template.encode([Message("user", ("?",))])
        learner(Weighted(prompt, [0.0] * len(prompt.ids))).backward()

    measured: list[Any] = [Measured(loss, tokens, skipped)] * workers
    for parameter in learner.adapter.values():
        parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
    gradients = [parameter.grad for parameter in learner.adapter.values()]
    if workers > 1:
        distributed.all_gather_object(measured, measured[0])
        for pending in [distributed.all_reduce(gradient, async_op=True) for gradient in gradients]:
            pending.wait()
    tokens = sum(one.tokens for one in measured)
    for gradient in gradients:
        gradient /= max(1, tokens)
    skipped = {line: reason for one in measured for line, reason in one.skipped.items()}
    return Measured(sum(one.loss for one in measured) / max(1, tokens), tokens, skipped)
