"""Settings of the agent."""

from dataclasses import dataclass
from typing import Literal

from drpixel.config.chat import read_prompt
from drpixel.config.validation import require_positive
from drpixel.errors import UsageError


@dataclass
class AgentSettings:
    # tools: the model calls functions (endpoints). free: it writes its turns in tags. grammar: it does, but can
    # write only valid ones (in process). guided: rules search and zoom, and the model reads.
    style: Literal["auto", "tools", "free", "grammar", "guided"] = "auto"
    function_calls: bool = True  # whether `auto` picks `tools` for an endpoint
    system_prompt: str | None = None  # a file whose text replaces the built-in prompt
    text_reader: str | None = "deepset/tinyroberta-squad2"  # guided: confirms a reading from the page's text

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
