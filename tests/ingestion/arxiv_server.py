"""arXiv on loopback, as its documentation describes it: OAI-PMH with arXivRaw records, and PDFs."""

import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit
from xml.sax.saxutils import escape

from tests.pdfs import write_pdf

SETS = ["cs", "cs:cs", "cs:cs:IR", "cs:cs:CL", "physics", "physics:physics", "physics:hep-th"]
PAGE_SIZE = 2


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Record:
    datestamp: str = ""
    title: str = "A title"
    authors: str = "The First Collaboration and The Second Collaboration"
    categories: str = "cs.IR"
    pdfs: list = field(default_factory=list)  # one for each version; empty for a withdrawal


class Arxiv:
    def __init__(self, folder):
        self.folder, self.url, self.today = folder, "", "2024-03-10"
        self.records = {}
        self.faults = defaultdict(list)  # part of an address: replies to give first, where None is the right one
        self.requests = []  # time, client's port, address

    @property
    def overrides(self):
        return [f"arxiv.oai_url={self.url}/oai", f"arxiv.pdf_url={self.url}/pdf", "arxiv.pause_seconds=0.001"]

    @property
    def downloads(self):
        return [path.removeprefix("/pdf/") for _, _, path in self.requests if path.startswith("/pdf/")]

    def submit(self, paper_id, pages, day=None, **facts):
        """Adds a version. One without pages is a withdrawal."""
        record = self.amend(paper_id, day, **facts)
        record.pdfs.append(write_pdf(self.folder / "served.pdf", pages).read_bytes() if pages else b"")
        return record.pdfs[-1]

    def amend(self, paper_id, day=None, **facts):
        record = self.records.setdefault(paper_id, Record())
        vars(record).update(facts, datestamp=day or self.today)
        return record

    def answer(self, address):
        for part, replies in self.faults.items():
            if part in address and replies and (reply := replies.pop(0)):
                return reply
        parts = urlsplit(address)
        if parts.path.startswith("/pdf/"):
            paper_id, _, version = parts.path.removeprefix("/pdf/").rpartition("v")
            pdf = self.records[paper_id].pdfs[int(version) - 1]
            return Reply(pdf, 200 if pdf else 404)
        query = dict(parse_qsl(parts.query))
        verb = query.pop("verb")
        if verb == "ListSets":
            return self._reply(verb, "".join(f"<set><setSpec>{spec}</setSpec></set>" for spec in SETS))
        if verb == "GetRecord":
            paper_id = query["identifier"].removeprefix("oai:arXiv.org:")
            known = paper_id in self.records
            return self._reply(verb, self._record(paper_id)) if known else self.error("idDoesNotExist")
        return self._list(query)

    def error(self, code):
        return self._reply("error", "", f' code="{code}"')

    def _list(self, query):
        if "resumptionToken" in query:
            if len(query) > 1:
                return self.error("badArgument")
            query = dict(parse_qsl(query["resumptionToken"]))
        if query["set"] not in SETS or query["metadataPrefix"] != "arXivRaw" or query["from"] < "2005-09-16":
            return self.error("badArgument")
        archive = ".".join(query["set"].split(":")[1:])
        matching = [
            paper_id
            for paper_id, record in self.records.items()  # the protocol promises no order
            if record.datestamp >= query["from"]
            and any(f"{name}.".startswith(f"{archive}.") for name in record.categories.split())
        ]
        if not matching:
            return self.error("noRecordsMatch")
        end = int(query.get("skip", 0)) + PAGE_SIZE
        token = escape(urlencode(query | {"skip": end})) if end < len(matching) else ""
        records = "".join(map(self._record, matching[end - PAGE_SIZE : end]))
        return self._reply("ListRecords", f"{records}<resumptionToken>{token}</resumptionToken>")

    def _record(self, paper_id):
        record = self.records[paper_id]
        versions = "".join(
            f'<version version="v{number}"><date>Mon, {number} Jan 2024 19:18:42 GMT</date>'
            f"<size>{-(-len(pdf) // 1024)}kb</size></version>"
            for number, pdf in enumerate(record.pdfs, 1)
        )
        return (
            f"<record><header><identifier>oai:arXiv.org:{paper_id}</identifier>"
            f"<datestamp>{record.datestamp}</datestamp></header><metadata>"
            f'<arXivRaw xmlns="http://arxiv.org/OAI/arXivRaw/"><id>{paper_id}</id>{versions}'
            f"<title>{escape(record.title)}</title><authors>{escape(record.authors)}</authors>"
            f"<categories>{record.categories}</categories></arXivRaw></metadata></record>"
        )

    def _reply(self, tag, content, attributes=""):
        return Reply(
            '<?xml version="1.0" encoding="UTF-8"?><OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/">'
            f"<responseDate>{self.today}T04:00:00Z</responseDate><{tag}{attributes}>{content}</{tag}></OAI-PMH>".encode()
        )


@contextmanager
def serving_arxiv(folder):
    arxiv = Arxiv(folder)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            arxiv.requests.append((time.monotonic(), self.client_address[1], self.path))
            reply = arxiv.answer(self.path)
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)
            self.close_connection = "Content-Length" in reply.headers  # it promised more than it sent

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        arxiv.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield arxiv
        finally:
            server.shutdown()
