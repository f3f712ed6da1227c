"""Settings of the server, and of searching a remote index."""

from dataclasses import dataclass, field
from typing import Any, Literal

from drpixel.config.validation import require_positive
from drpixel.errors import UsageError


@dataclass
class ServiceSettings:
    api_key_env: str = "DRPIXEL_API_KEY"  # the variable with the key that clients must send

    # What runs the reader. auto: its base_url if it has one, else transformers in the cpu profile, else vLLM.
    engine: Literal["auto", "endpoint", "transformers", "vllm"] = "auto"
    vllm: dict[str, Any] = field(default_factory=dict)  # further arguments of its engine

    # Replicas of each deployment, and the GPUs of one replica.
    gateways: int = 1
    retrievers: int = 1
    agents: int = 1
    readers: int = 1
    retriever_gpus: float = 0
    reader_gpus: float = 0

    episodes: int = 16  # at once in one agent
    # How many may wait in one gateway. The next is refused.
    waiting_episodes: int = 16
    waiting_searches: int = 256

    def __post_init__(self) -> None:
        require_positive(self, "gateways", "retrievers", "agents", "readers")
        require_positive(self, "episodes", "waiting_episodes", "waiting_searches")
        if min(self.retriever_gpus, self.reader_gpus) < 0:
            raise UsageError("The settings retriever_gpus and reader_gpus cannot be negative.")


@dataclass
class RemoteSettings:
    url: str | None = None  # a server with the paper's POST /search, which then stands in for the corpus
    api_key_env: str | None = None  # no key is sent unless this names its variable
    timeout_seconds: float = 60
    retries: int = 3

    def __post_init__(self) -> None:
        require_positive(self, "timeout_seconds")
        if self.retries < 0:
            raise UsageError("The setting retries cannot be negative.")
        if self.url is not None and not self.url.lower().startswith(("http://", "https://")):
            raise UsageError("The search URL must start with http:// or https://, as in http://localhost:8765.")
