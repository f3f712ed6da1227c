"""What an operator sees of a corpus and of a running ingest."""

import json
import logging
import threading

import pytest
from typer.testing import CliRunner

import drpixel
from drpixel.cli import app
from drpixel.corpus.catalog import State
from drpixel.corpus.records import Document
from drpixel.corpus.store import Corpus
from drpixel.errors import UsageError
from drpixel.index import create_indexes
from drpixel.ingestion import metrics
from tests.without_ray import library_without_ray

library = pytest.fixture(library_without_ray)


def test_status_pages_its_listings_and_shows_one_alone(tmp_path):
    rows = [Document(f"/{number}.pdf", f"doc{number:02}", serial=number << 16, pages=2) for number in range(1, 61)]
    rows += [Document(f"/{name}.pdf", name, reason="the file is empty") for name in ("x", "y")]
    (corpus := Corpus(tmp_path)).create(State("cpu", {}), create_indexes)
    corpus.update(lambda catalog: catalog.documents.update({row.source: row for row in rows}))
    drpixel.remove("doc60", corpus=tmp_path)

    def printed(*options):
        return CliRunner().invoke(app, ["status", "--corpus", str(tmp_path), *options]).stdout

    whole = json.loads(printed("--json"))
    assert whole == drpixel.status(corpus=tmp_path) and len(whole["contents"]) == whole["documents"] == 59
    assert (whole["pages"], whole["failed_count"], whole["removed_count"]) == (118, 2, 1)
    assert drpixel.status(corpus=tmp_path, limit=2, offset=1)["contents"] == whole["contents"][1:3]
    assert "doc51" not in printed() and "and 9 more, which --offset 50 lists" in printed()
    assert "doc51" in printed("--offset", "50")
    assert printed("--failed", "--offset", "1") == "Failed: /y.pdf: the file is empty.\n"
    assert printed("--removed") == "Removed: doc60: /60.pdf\n"
    with pytest.raises(UsageError, match="negative"):
        drpixel.status(corpus=tmp_path, offset=-1)


def test_an_ingest_reports_metrics_and_log_lines_even_while_no_page_comes(library, monkeypatch, caplog):
    library.write("a.pdf", "apples", "pears")
    (library.folder / "empty.pdf").touch()
    values, reported = {}, threading.Event()

    def record(gauge, value):
        values.setdefault(gauge.info["name"].removeprefix("drpixel_ingest_"), []).append(value)
        reported.set()

    monkeypatch.setattr("ray.util.metrics.Gauge.set", record)
    monkeypatch.setattr(metrics, "_SECONDS", 0.01)
    monkeypatch.setattr("drpixel.ingestion.render_pages.pictures_for", lambda *_: reported.wait(60) and [])
    caplog.set_level(logging.INFO, "drpixel")
    library.ingest()
    assert {name: (seen[0], seen[-1]) for name, seen in values.items()} == {
        "pages_per_second": (0, 0),
        "pages_done": (0, 2),
        "backlog_pages": (2, 0),
        "failed_documents": (1, 1),
    }
    assert "0/2 pages, 0.0 a second, 2 to do; 1 failed" in caplog.messages
