"""Turns a benchmark that ships page images into PDFs, which ingest like any others."""

import base64
import io
import re
import tempfile
from collections import defaultdict
from pathlib import Path

from PIL import Image

from drpixel.errors import DrpixelError, first_line
from drpixel.evaluation.benchmarks import fields
from drpixel.evaluation.benchmarks.find_files import Files, locate
from drpixel.evaluation.benchmarks.rows import Row, read_rows

_DPI = 150  # the default of ingestion, which then gives back the very pixels


def place_of(row: Row) -> tuple[str, int]:
    """The document, as the stem of its file, and the page of a row of ViDoRe's `corpus` or IRPAPERS' `docs`."""
    doc, name, first = ("doc_id", "page_number_in_doc", 0) if "doc_id" in row.fields else ("pdf_id", "page_number", 1)
    row.required(name)
    return re.sub(r"^\.|[/\\\0]", "_", row.required(doc)), fields.pages(row, name, first=first)[0]


def unpack(source: str, folder: Path) -> list[Path]:
    """Writes one PDF for each document. A missing page is left blank, so that the others keep their numbers."""
    files = locate(source, Files.pages)
    if not (names := [files.chosen] if files.chosen else files.pages()):
        raise DrpixelError(f"{source} has no table of page images (corpus or docs); ingest its PDFs instead.")
    documents: dict[str, dict[int, Path]] = defaultdict(dict)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as spool:  # rows come in no order
            for number, row in enumerate(row for name in names for row in read_rows(files.root / name)):
                doc, page = place_of(row)
                documents[doc][page] = Path(spool, str(number))
                documents[doc][page].write_bytes(_image(row))
            return [_write_pdf(pages, folder / f"{doc}.pdf", Path(spool, "pdf")) for doc, pages in documents.items()]
    except OSError as error:
        raise DrpixelError(f"Could not write to {folder}: {error.strerror or first_line(error)}.") from error


def _image(row: Row) -> bytes:
    value = row.fields.get("image") or row.fields.get("base64_str") or b""
    value = value.get("bytes") or b"" if isinstance(value, dict) else value
    try:
        data = base64.b64decode(value) if isinstance(value, str) else value
        Image.open(io.BytesIO(data)).verify()
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        raise row.fault("has no page image that can be read") from None
    return data


def _write_pdf(pages: dict[int, Path], path: Path, scratch: Path) -> Path:
    import pymupdf

    with pymupdf.open() as pdf:
        for number in range(1, max(pages) + 1):
            if number not in pages:
                pdf.new_page()
                continue
            with Image.open(pages[number]) as image:
                page = pdf.new_page(width=image.width * 72 / _DPI, height=image.height * 72 / _DPI)
                data = pages[number].read_bytes()
                if image.format not in ("JPEG", "PNG"):
                    image.convert("RGB").save(buffer := io.BytesIO(), "PNG", compress_level=1)
                    data = buffer.getvalue()
            page.insert_image(page.rect, stream=data, keep_proportion=False)
        scratch.write_bytes(pdf.tobytes(no_new_id=True, deflate=True))
    if not path.exists():
        scratch.replace(path)
    elif path.read_bytes() != scratch.read_bytes():
        raise DrpixelError(f"{path} exists and is another file; choose an empty folder.")
    return path
