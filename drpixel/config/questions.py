"""Settings of question building."""

import math
from dataclasses import dataclass, field

from drpixel.config.validation import require_positive
from drpixel.errors import UsageError

MODALITIES = ("text", "table", "figure", "equation")


@dataclass
class QuestionSettings:
    count: int = 100
    mix: dict[str, float] = field(default_factory=dict)  # relative shares by modality; by default equal
    per_document: int = 2  # regions of each modality that are tried
    eval_share: float = 0.2
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(self, "count", "per_document")
        if unknown := sorted(self.mix.keys() - set(MODALITIES)):
            raise UsageError(f"There is no modality {unknown[0]!r}; choose from {', '.join(MODALITIES)}.")
        if self.mix and not (all(0 <= share < math.inf for share in self.mix.values()) and any(self.mix.values())):
            raise UsageError("The shares of the mix cannot be negative, and one must be above 0.")
        if not 0 <= self.eval_share <= 1:
            raise UsageError(f"The setting eval_share must be from 0 to 1, not {self.eval_share}.")
