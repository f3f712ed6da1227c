"""Settings of evaluation: what is compared, who judges, and how hard endpoints may be pushed."""

from dataclasses import dataclass
from typing import Literal

from drpixel.config.chat import ChatSettings, read_prompt
from drpixel.config.corpus import EmbedderSettings
from drpixel.config.validation import require_positive
from drpixel.errors import UsageError

Setting = Literal["page", "text", "text+figure", "oracle", "closed-book"]


@dataclass
class EvalSettings:
    setting: Setting = "page"
    corpus_size: int | None = None  # documents searched: the gold ones, and others drawn by the seed
    within_doc: bool = False  # search only each question's gold documents
    seed: int = 0
    language: str = "english"  # of ViDoRe's queries, or "all"
    commit_seconds: float = 5  # the most finished work that a crash can lose

    def __post_init__(self) -> None:
        require_positive(self, "corpus_size", "commit_seconds")


@dataclass
class BaselineSettings:
    chunk_words: int = 256
    shown_characters: int = 2200  # of a chunk
    per_search: int = 5
    text_embedder: EmbedderSettings | None = None  # for chunks; by default the corpus's own

    def __post_init__(self) -> None:
        require_positive(self, "chunk_words", "shown_characters", "per_search")


@dataclass
class JudgeSettings(ChatSettings):
    model: str = ""  # without one, answers are graded by normalised match
    votes: int = 3
    rubric: str | None = None  # a file whose text replaces the built-in rubric

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "votes")
        self.rubric_text = read_prompt(self.rubric) if self.rubric and self.model else ""
        if not self.model and (self.base_url or self.rubric):
            raise UsageError("The judge has no model; name one with --set judge.model=NAME.")

    @property
    def role(self) -> str:
        return "judge"
