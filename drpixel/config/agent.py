"""Settings of the agent and of the chat models."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from drpixel.config.bounds import require_positive
from drpixel.errors import UsageError, first_line
from drpixel.storage import local_copy


def read_prompt(file: str) -> str:
    """Settings hold the text, and carry it to workers that may not reach the file."""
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
    temperature: float | None = None  # by default greedy in process, and an endpoint's own choice

    # In process only.
    adapter: str | None = None  # a PEFT adapter's folder or name
    context_tokens: int | None = None  # by default the model's own

    # Endpoints only.
    retries: int = 5
    timeout_seconds: float = 300
    extra_body: dict[str, Any] = field(default_factory=dict)  # further fields of every request

    def __post_init__(self) -> None:
        require_positive(self, "max_tokens", "context_tokens", "timeout_seconds")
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
        """Its prefix among the settings."""
        return "reader"

    @property
    def label(self) -> str:
        return self.model + (f" + {self.adapter}" if self.adapter else "")


@dataclass
class AgentSettings:
    # free: the model writes its turns. grammar: it does, but can write only valid ones (in process).
    # guided: rules search and zoom, and the model reads. auto: guided for SmolVLM, free for other models.
    style: Literal["auto", "free", "grammar", "guided"] = "auto"
    system_prompt: str | None = None  # a file whose text replaces the built-in prompt

    max_searches: int = 20
    max_turns: int = 26
    max_corrections: int = 3  # turns in a row that may be sent back

    pages_per_search: int = 3
    navigate: bool = True  # offer open_page and zoom
    skip_pages_in_view: bool = True
    require_citation: bool = True  # an answer that cites nothing is sent back once
    count_pages_from: int = 1  # in the tags that the model sees

    max_images: int = 24
    keep_share: float = 0.5  # of max_images, when they are exceeded; at 1 the prefix changes every turn
    max_pixels: int = 2_200_000  # a Letter or A4 page at 150 dpi just fits
    max_side: int = 2000  # Anthropic's limit for a request with over 20 images

    def __post_init__(self) -> None:
        require_positive(self, "max_searches", "max_turns", "pages_per_search")
        require_positive(self, "max_images", "keep_share", "max_pixels", "max_side")
        self.prompt_text = read_prompt(self.system_prompt) if self.system_prompt else ""
        if self.keep_share > 1:
            raise UsageError(f"The setting keep_share must be at most 1, not {self.keep_share}.")
