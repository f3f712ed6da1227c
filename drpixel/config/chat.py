"""Settings of a chat model: the reader, the judge or the teacher."""

import re
from dataclasses import dataclass, field
from typing import Any

from drpixel.config.validation import require_positive
from drpixel.errors import UsageError, first_line
from drpixel.storage import local_copy


def read_prompt(file: str) -> str:
    """Reads a prompt file. Settings hold its text, because workers may not reach the file."""
    try:
        return local_copy(file).read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"The prompt {file} cannot be read as UTF-8 ({first_line(error)}).") from None


@dataclass
class ChatSettings:
    model: str = "HuggingFaceTB/SmolVLM-500M-Instruct"
    base_url: str | None = None  # an OpenAI-compatible endpoint; without one the model runs in process
    api_key_env: str | None = None  # the variable with its key; unnamed, $OPENAI_API_KEY goes to OpenAI alone
    max_tokens: int = 4096  # of one reply, reasoning included
    # Sampling. Unset, an endpoint chooses; in process a model decodes greedily, unless it reasons.
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    presence_penalty: float | None = None

    # In process only.
    adapter: str | None = None  # a PEFT adapter's folder or name
    context_tokens: int | None = None  # by default the model's own

    # Endpoints only.
    retries: int = 5
    timeout_seconds: float = 180  # of silence
    exact_images: bool = False  # else pages are sent with fewer colours, in about a third of the bytes
    extra_body: dict[str, Any] = field(default_factory=dict)  # further fields of every request

    def __post_init__(self) -> None:
        require_positive(self, "max_tokens", "context_tokens", "timeout_seconds", "top_p", "top_k")
        if self.retries < 0 or (self.temperature or 0) < 0:
            raise UsageError("The settings retries and temperature cannot be negative.")
        if self.base_url is not None and not self.base_url.lower().startswith(("http://", "https://")):
            raise UsageError("The base URL must start with http:// or https://, as in http://localhost:8000/v1.")
        if self.base_url and self.adapter:
            raise UsageError("An adapter loads only in process; for an endpoint, give its served name as the model.")
        if self.api_key_env and not re.fullmatch(r"[A-Za-z_]\w{0,63}", self.api_key_env):  # it may be the key itself
            raise UsageError("--api-key-env and api_key_env take the name of an environment variable, not a key.")

    @property
    def role(self) -> str:
        """The name of this model's section in the settings."""
        return "reader"

    @property
    def label(self) -> str:
        return self.model + (f" + {self.adapter}" if self.adapter else "")
