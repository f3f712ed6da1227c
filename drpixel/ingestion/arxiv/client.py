"""Requests categories and records from arXiv over OAI-PMH, and downloads PDFs."""

import logging
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

import httpx

from drpixel.ingestion.arxiv.connection import Connection, Unavailable
from drpixel.ingestion.arxiv.metadata import Paper, read_record

_FORMAT = {"metadataPrefix": "arXivRaw"}  # the only one that lists versions
_EMPTY = ("noRecordsMatch", "idDoesNotExist")
_RESTARTS = 3
_FIRST_DAY = "2005-09-16"  # arXiv refuses an earlier one, and older records carry this

log = logging.getLogger(__name__)


class _Expired(Unavailable):
    """A resumption token has expired, as arXiv's do at the end of their day."""


def categories(arxiv: Connection) -> dict[str, str]:
    """The OAI-PMH set of each category: cs.IR is cs:cs:IR, and hep-th is physics:hep-th."""
    specs = [(spec.text or "").strip() for page in _pages(arxiv, "ListSets") for spec in page.iterfind(".//{*}setSpec")]
    # The longer one wins, so `physics` is the archive, as it is in a search, and not the group around it.
    return {".".join(spec.split(":")[1:]) or spec: spec for spec in sorted(specs, key=len)}


def changed_since(arxiv: Connection, spec: str, day: str) -> tuple[list[Paper], date]:
    """The set's papers whose record changed on that day or later, oldest change first, and arXiv's own date."""
    for _ in range(_RESTARTS):
        papers: dict[str, Paper] = {}
        days = []
        try:
            for page in _pages(arxiv, "ListRecords", set=spec, **{"from": max(day, _FIRST_DAY)}, **_FORMAT):
                days.append(date.fromisoformat(page.findtext("{*}responseDate", "").strip()[:10]))
                papers |= {paper.id: paper for paper in map(read_record, page.iterfind(".//{*}record")) if paper}
                if len(days) % 10 == 0:
                    log.info("Listed %d papers so far.", len(papers))
        except _Expired:
            continue
        return sorted(papers.values(), key=lambda paper: (paper.datestamp, paper.id)), days[0]
    raise Unavailable("arXiv keeps refusing its own resumption tokens")


def look_up(arxiv: Connection, paper_id: str, version: int) -> Paper | None:
    [page] = _pages(arxiv, "GetRecord", identifier=f"oai:arXiv.org:{paper_id}", **_FORMAT)
    record = page.find(".//{*}record")
    return None if record is None else read_record(record, version)


def download(arxiv: Connection, paper: Paper, path: Path) -> None:
    arxiv.get(f"{arxiv.settings.pdf_url.rstrip('/')}/{paper.id}v{paper.version}", partial(_save_pdf, path))


def _pages(arxiv: Connection, verb: str, **query: str) -> Iterator[Element]:
    tokens = set()
    while True:
        page = arxiv.get(arxiv.settings.oai_url, partial(_parse, verb), {"verb": verb, **query})
        error = page.find("{*}error")
        if error is not None and (code := error.get("code")) not in _EMPTY:
            kind = _Expired if code == "badResumptionToken" else Unavailable
            raise kind(f"arXiv refused the request ({code}: {' '.join((error.text or '').split())})")
        yield page
        if not (token := page.findtext(".//{*}resumptionToken", "").strip()):
            return
        if token in tokens:
            raise Unavailable("arXiv's list runs in a circle")
        tokens.add(token)
        query = {"resumptionToken": token}


def _parse(verb: str, response: httpx.Response) -> Element:
    """Parses an OAI-PMH reply. An empty or foreign one raises, so that it is not taken for a lack of new papers."""
    try:
        page = fromstring(response.read())
    except ParseError:
        page = Element("")
    if page.find("{*}responseDate") is None or (page.find(f"{{*}}{verb}") is None and page.find("{*}error") is None):
        raise ValueError("arXiv's reply was empty, cut short or not OAI-PMH")
    return page


def _save_pdf(path: Path, response: httpx.Response) -> None:
    head = tail = b""
    with path.open("wb") as file:
        for chunk in response.iter_bytes(1 << 16):
            file.write(chunk)
            head, tail = head or chunk[:1024], tail[-4096:] + chunk
    if b"%PDF" not in head:
        raise ValueError("arXiv sent no PDF (it may not be generated yet)")
    if b"%%EOF" not in tail[-4096:]:
        raise ValueError("the download was truncated")
