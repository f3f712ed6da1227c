"""Reads the records of a JSONL, JSON, CSV or Parquet file, with the line or row number of each for errors."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from drpixel.errors import DrpixelError, first_line
from drpixel.models.chat.messages import valid_unicode

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")

_HEADINGS = {"question", "query", "corpus_id", "pdf_id"}  # one of them marks the header row
_TITLE_ROWS = 30
_MAX_DEPTH = 100  # of JSON arrays and objects within each other
_NON_SPACE = re.compile(r"[^\s\ufeff]")
# As a float, the document 2310.10 would become 2310.1.
_JSON = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda name: None, strict=False)


@dataclass(frozen=True)
class Row:
    file: Path
    place: str
    fields: Mapping[str, Any]  # by lower-case name

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        if isinstance(value, float):
            value = None if value != value else int(value) if value.is_integer() else value
        if isinstance(value, list):
            value = ", ".join(str(item) for item in value if item is not None)
        return "" if value is None else valid_unicode(str(value)).replace("\r\n", "\n").strip()

    def required(self, name: str) -> str:
        if not (text := self.text(name)):
            raise self.fault(f"has no {name}")
        return text

    def nested(self, name: str) -> Any:
        """A field that may be a list or an object. A CSV cell holds those as JSON, which is parsed."""
        value = self.fields.get(name)
        if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
            return value
        try:
            with _within_limits(f"{self.file}, {self.place},"):
                return _shallow(_JSON.decode(value if '"' in value else value.replace("'", '"')))
        except json.JSONDecodeError:
            raise self.fault(f"has {name} that is not valid JSON") from None

    def each(self, name: str) -> list[Row]:
        """A row for each item of a list, or for a single value. An item that is no object keeps `name`."""
        value = self.nested(name)
        items = [item for item in (value if isinstance(value, list) else [value]) if item not in (None, "")]
        return [_row(self.file, self.place, item if isinstance(item, dict) else {name: item}) for item in items]

    def fault(self, what: str) -> DrpixelError:
        return DrpixelError(f"{self.file}, {self.place}, {what}.")


def read_rows(file: Path, without: Sequence[str] = ()) -> Iterator[Row]:
    """Yields a file's non-empty records. `without` names large Parquet columns to leave unread."""
    suffix = file.suffix.lower()
    try:
        if suffix == ".parquet":
            rows = _parquet(file, without)
        elif suffix in (".xlsx", ".xls", ".ods", ".numbers"):
            raise DrpixelError(f"{file} is a workbook; save it as CSV UTF-8.")
        else:
            text = file.read_text("utf-8-sig")
            is_json = suffix not in (".csv", ".tsv") and ("json" in suffix or text.lstrip().startswith(("[", "{")))
            rows = _json(file, text) if is_json else _csv(file, text)
        yield from (row for row in rows if any(value not in (None, "") for value in row.fields.values()))
    except UnicodeDecodeError:
        raise DrpixelError(f"{file} is not UTF-8 text; save it as UTF-8 (in Excel, CSV UTF-8).") from None
    except pa.ArrowException as error:
        raise DrpixelError(f"{file} is not a Parquet file that can be read: {first_line(error)}.") from None
    except OSError as error:
        raise DrpixelError(f"{file} cannot be read: {error.strerror or first_line(error)}.") from None


def _field_name(heading: str) -> str:
    return "_".join(heading.lower().split())


def _row(file: Path, place: str, record: Any) -> Row:
    if not isinstance(record, dict):
        raise DrpixelError(f"{file}, {place}, is not an object with named fields.")
    return Row(file, place, {_field_name(name): value for name, value in record.items()})


def _parquet(file: Path, without: Sequence[str]) -> Iterator[Row]:
    with pq.ParquetFile(file) as table:
        batches = table.iter_batches(64, columns=[name for name in table.schema_arrow.names if name not in without])
        for number, record in enumerate((record for batch in batches for record in batch.to_pylist()), 1):
            yield _row(file, f"row {number}", record)


def _json(file: Path, text: str) -> Iterator[Row]:
    """Reads any sequence of JSON objects and arrays, so it does not matter whether the name says JSON or JSONL."""
    end, line, start = 0, 1, 0
    while begin := _NON_SPACE.search(text, end):
        line, start = line + text.count("\n", start, begin.start()), begin.start()
        try:
            with _within_limits(f"{file}, line {line},"):
                value, end = _JSON.raw_decode(text, start)
                _shallow(value)
        except json.JSONDecodeError as error:
            raise DrpixelError(f"{file}, line {error.lineno}, is not valid JSON: {error.msg}.") from None
        if isinstance(value, dict) and not _HEADINGS & set(map(_field_name, value)):
            value = value.get("questions") or value.get("data") or value
        if isinstance(value, list):
            yield from (_row(file, f"record {number}", record) for number, record in enumerate(value, 1))
        else:
            yield _row(file, f"line {line}", value)


def _shallow(value: Any) -> Any:
    """Returns the value, or raises RecursionError if it is too deep. JSON's parser goes deeper than Python code can."""
    level = [value]
    for _ in range(_MAX_DEPTH + 1):
        inner = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if not inner:
            return value
        level = list(chain.from_iterable(inner))
    raise RecursionError


@contextmanager
def _within_limits(place: str) -> Iterator[None]:
    """Explains the errors of JSON that is valid but cannot be held."""
    try:
        yield
    except json.JSONDecodeError:
        raise
    except RecursionError:
        raise DrpixelError(f"{place} has JSON that is nested more than {_MAX_DEPTH} levels deep.") from None
    except ValueError, ArithmeticError:
        raise DrpixelError(f"{place} has a number with too many digits; put it in quotation marks.") from None


def _csv(file: Path, text: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiter, header = _header(file, text[: 1 << 16])
    names = list(map(_field_name, header))
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise DrpixelError(f"{file} has two columns named {twice[0]}; rename one.")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line, begun, last_line = 1, False, text.count("\n")
    for cells in reader:
        place, line = f"line {line}", reader.line_num + 1
        if cells == header:
            begun = True
        elif begun:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise DrpixelError(f"{file}, {place}, has more cells than the header; quote those with {delimiter!r}.")
            if line > last_line and cells and cells[-1].endswith("\n") and not text.rstrip().endswith('"'):
                raise DrpixelError(f"{file}, {place}, opens a quotation mark and never closes it.")
            yield Row(file, place, dict(zip(names, map(_cell, cells), strict=False)))


def _header(file: Path, text: str) -> tuple[str, list[str]]:
    """Finds the delimiter and the header row: the widest row of headings, even if title rows stand above it."""
    found = [
        (delimiter, cells)
        for delimiter in ",;\t|"
        for cells in islice(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), _TITLE_ROWS)
        if _HEADINGS & set(map(_field_name, cells))
    ]
    if not found:
        raise DrpixelError(f"{file} has no header row with a column named question.")
    delimiter, cells = max(found, key=lambda header: sum(map(bool, header[1])))
    return (delimiter if len(cells) > 1 else "\x1f"), cells  # in a file of one column, a comma is text


def _cell(text: str) -> str:
    """Strips a cell and unwraps `="007"`, which is how a CSV file tells a spreadsheet to keep a number as text."""
    return re.sub(r'^="([^"]*)"$', r"\1", text.strip())
