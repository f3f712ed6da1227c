"""The file formats that can be read, a module each. A file can hang or crash its reader, so see sandbox.py."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Protocol

from drpixel.config.corpus import RenderSettings
from drpixel.documents.page import Box, Region
from drpixel.documents.records import BrokenFile, Outline, RenderedPage


class OpenDocument(Protocol):
    """A file that is open for reading. Pages count from 1. A file that cannot be read raises BrokenFile."""

    def outline(self, settings: RenderSettings) -> Outline: ...

    def draw(self, number: int, settings: RenderSettings) -> RenderedPage: ...

    def region(self, number: int, box: Box, max_pixels: int) -> bytes: ...

    def layout(self, number: int) -> tuple[Region, ...]: ...


@dataclass(frozen=True)
class Format:
    reader: str  # the class that opens a path, imported only in the sandbox
    suffixes: tuple[str, ...]  # by which a folder's files are listed
    starts: tuple[bytes, ...]  # the first bytes by which a file is recognised, whatever its name


FORMATS = (
    Format(
        "scan:Scan",
        (".png", ".jpg", ".jpeg", ".tif", ".tiff"),
        (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    ),
    Format("pdf:Pdf", (".pdf",), (b"",)),  # last, as a PDF may have any bytes before its header
)
SUFFIXES = tuple(suffix for known in FORMATS for suffix in known.suffixes)


def open_document(path: str) -> OpenDocument:
    with open(path, "rb") as file:
        if not (head := file.read(16)):
            raise BrokenFile("the file is empty")
    reader = next(known.reader for known in FORMATS if head.startswith(known.starts))
    return resolve_name(f"{__name__}.{reader}")(path)
