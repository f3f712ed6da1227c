"""arXiv's ids, and what its arXivRaw records say of a paper."""

import re
import unicodedata
from dataclasses import dataclass
from email.utils import parsedate
from xml.etree.ElementTree import Element

from drpixel.documents.records import Description
from drpixel.errors import DrpixelError

_ID = re.compile(
    r"(?:arxiv:|(?:https?://)?(?:\w+\.)?arxiv\.org/(?:abs|pdf|html)/|(?:https?://doi\.org/)?10\.48550/arxiv\.)?"
    r"(?:(?P<new>\d{4}\.\d{4,5})|(?P<archive>[a-z-]+)(?:\.[a-z-]+)?/(?P<old>\d{7}))"
    r"(?:v(?P<version>[1-9]\d{0,3}))?(?:\.pdf)?/?(?:[?#].*)?",
    re.ASCII,
)
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327\u0328"
_MARKS = dict(zip("`'^~=u.\"rHvdck", _COMBINING, strict=True))  # by TeX's command for each
_LETTERS = {"ss": "ß", "ae": "æ", "oe": "œ", "aa": "å", "AA": "Å", "o": "ø", "O": "Ø", "l": "ł", "L": "Ł", "i": "ı"}
_LETTER = re.compile(rf"(\{{)?\\({'|'.join(_LETTERS)})(?![a-zA-Z])(?(1)\}}|(?:\{{\}}| )?)")
_ACCENT = re.compile(r"""(\{)?\\([`'^~=."]|[urHvdck](?![a-zA-Z])) ?(\{)?(\w)(?(3)\})(?(1)\})""")


@dataclass(frozen=True, slots=True)
class Paper:
    id: str
    datestamp: str = ""  # the day on which its record last changed
    version: int = 0  # 0: it is withdrawn
    pinned: bool = False  # whether that version was asked for, and not just the latest
    description: Description = Description()  # noqa: RUF009


def parse_id(name: str) -> tuple[str, int] | None:
    """The id and the version (0 for the latest) in an id, a citation or a link."""
    if not (match := _ID.fullmatch(name.strip().lower())):
        return None
    return match["new"] or f"{match['archive']}/{match['old']}", int(match["version"] or 0)


def ids_in(text: str) -> list[str]:
    """Splits a typed list of ids into its entries, without comments."""
    return re.findall(r"""[^\s,;"']+""", re.sub(r"(?im)#.*|\barxiv:", " ", text))


def read_record(record: Element, wanted: int = 0) -> Paper | None:
    """The paper at the version `wanted`, by default its latest. None if it has no such version."""

    def text(path: str) -> str:
        return " ".join(record.findtext(f".//{{*}}{path}", "").split())

    if not (parsed := parse_id(text("identifier").rpartition(":")[2])):
        raise DrpixelError(f"arXiv sent a record for {text('identifier')!r}, which is no arXiv id.")
    versions = {int(entry.get("version", "v1")[1:]): entry for entry in record.iterfind(".//{*}version")}
    version = wanted or max(versions, default=0)
    if wanted and wanted not in versions:
        return None
    # A deleted record has no versions, and a withdrawal is a version without a file.
    if not versions or _has_no_file(versions[version]):
        return Paper(parsed[0], text("datestamp")[:10])
    submitted = parsedate(versions[min(versions)].findtext("{*}date", ""))
    description = Description(
        _without_tex(text("title")),
        _authors(_without_tex(text("authors"))),
        "{:04}-{:02}-{:02}".format(*submitted) if submitted else "",
        tuple(text("categories").split()),
    )
    return Paper(parsed[0], text("datestamp")[:10], version, bool(wanted), description)


def _has_no_file(version: Element) -> bool:
    """Whether this version has no file: its size is 0, or its source type is I (ignore all files)."""
    return version.findtext("{*}size", "").strip().lower() == "0kb" or "I" in version.findtext("{*}source_type", "")


def _without_tex(text: str) -> str:
    """Spells out accents and escapes, so that names can be searched for. Formulas stay as they are."""
    text = _LETTER.sub(lambda match: _LETTERS[match[2]], text)
    text = _ACCENT.sub(lambda match: match[4].replace("ı", "i") + _MARKS[match[2]], text)
    return unicodedata.normalize("NFC", re.sub(r"\\([&%#])", r"\1", text))


def _authors(line: str) -> tuple[str, ...]:
    removed = 1
    while removed:  # affiliations, which nest
        line, removed = re.subn(r"\([^()]*\)", "", line)
    names = re.split(r"[,;](?!\s*(?:[JS]r|II|III|IV)\b)|\sand\s", re.sub(r"[{}]", "", line).replace("~", " "))
    return tuple(" ".join(name.split()) for name in names if name.strip())
