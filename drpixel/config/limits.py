"""Settings that limit a whole job."""

from dataclasses import dataclass

from drpixel.config.validation import require_positive


@dataclass
class LimitSettings:
    """Limits on concurrency, requests, tokens and GPUs, shared by all the runs and workers of a job."""

    concurrency: int = 16  # items in progress against endpoints
    requests_per_minute: float | None = None  # to each endpoint
    tokens: int | None = None  # in and out; the job stops there, and can be resumed
    gpus: int | None = None  # for models in process, and for training; by default all that Ray has

    def __post_init__(self) -> None:
        require_positive(self, "concurrency", "requests_per_minute", "tokens")
