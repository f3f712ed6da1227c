"""Settings of the training method: rollouts, credit, weights and fine-tuning."""

from dataclasses import dataclass
from typing import Literal

from drpixel.config.chat import ChatSettings
from drpixel.config.validation import require_positive
from drpixel.errors import UsageError

Arm = Literal["uniform", "answer", "ranked", "full"]


@dataclass
class TeacherSettings(ChatSettings):
    model: str = ""
    temperature: float | None = 1.0  # or the samples of a question would all be alike
    exact_images: bool = True  # as the student will see them

    @property
    def role(self) -> str:
        return "teacher"


@dataclass
class RolloutSettings:
    samples: int = 6  # for each question
    keep: int = 3  # of the correct ones, the shortest

    def __post_init__(self) -> None:
        require_positive(self, "samples", "keep")


@dataclass
class StudentSettings:
    """How `credit` and `train` both see a trajectory. The student is the reader's model."""

    max_pixels: int = 602_112
    max_tokens: int = 131_072  # or the model's context, if that is shorter
    answer: Literal["own", "gold"] = "own"  # whose likelihood the credits measure
    float32: bool = False  # else the device's fastest format

    def __post_init__(self) -> None:
        require_positive(self, "max_pixels", "max_tokens")


@dataclass
class WeightSettings:
    arm: Arm = "full"  # each adds one part of the method to the last
    pool: Literal["all", "question", "trajectory"] = "all"  # what a credit is ranked against
    rescale: Literal["none", "mean", "trajectory"] = "none"
    answer: float = 1.5  # the weight of the final turn

    def __post_init__(self) -> None:
        require_positive(self, "answer")

    @property
    def needs_credit(self) -> bool:
        return self.arm in ("ranked", "full")


@dataclass
class TrainSettings:
    rank: int = 32
    alpha: float = 64
    dropout: float = 0.05
    epochs: int = 1
    learning_rate: float = 1e-4
    batch: int = 16  # trajectories in one update, over all workers
    seed: int = 0

    # These change the cost of training, and not its result.
    workers: int | None = None  # by default one for each GPU, or one
    shard: bool = False  # spread the frozen layers over the workers (FSDP)
    recompute: bool = True  # gradient checkpointing
    checkpoint_steps: int = 10

    def __post_init__(self) -> None:
        require_positive(self, "rank", "alpha", "epochs", "learning_rate", "batch", "workers", "checkpoint_steps")
        if not 0 <= self.dropout < 1:
            raise UsageError(f"The setting dropout must be from 0 to under 1, not {self.dropout}.")
