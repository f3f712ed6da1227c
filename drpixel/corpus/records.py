"""The records that pass between the steps of building a corpus."""

from dataclasses import dataclass, field
from typing import Any, Literal

Channel = Literal["image", "text"]


@dataclass(frozen=True, slots=True)
class Document:
    """One source file. With both pages and a `reason`, its latest version failed and an earlier one stays.

    With neither, it was removed, and the row keeps it out of later ingests.
    """

    source: str
    doc: str
    stamp: str = ""
    content: str = ""  # the SHA-256 of the bytes that its pages were rendered from
    serial: int = 0  # names its rows in the tables; documents with the same content share them; 0: no pages
    pages: int = 0
    title: str = ""
    authors: tuple[str, ...] = ()
    date: str = ""
    categories: tuple[str, ...] = ()
    reason: str = ""  # why it failed
    transient: bool = False  # whether that failure may pass by itself


@dataclass(frozen=True, slots=True)
class Failure:
    source: str
    reason: str


@dataclass(frozen=True)
class VectorSpace:
    """Describes the encoder that made a set of vectors, and the channels that it embeds."""

    name: str
    embedder: dict[str, Any]  # the settings that load it
    dimension: int
    channels: list[Channel]
    fingerprint: list[float]  # its vector for a fixed text, to notice other weights under the same name
    skill: dict[Channel, float]  # from 0 to 1: how well words find pages in each channel


@dataclass
class IngestReport:
    added: int = 0
    updated: int = 0  # edited or moved
    unchanged: int = 0
    removed: int = 0
    pages: int = 0  # stored by this run
    failed: list[Failure] = field(default_factory=list)
    skipped: int = 0  # removed earlier
