import json
import runpy
from pathlib import Path

import pytest

from drpixel import api
from tests.ingestion.arxiv_server import serving_arxiv
from tests.pdfs import write_pdf


@pytest.fixture
def job(monkeypatch, capsys, ray_cluster):
    def job(script, *arguments):
        monkeypatch.setattr("sys.argv", [script, *map(str, arguments)])
        runpy.run_path(Path(__file__).parent.parent / "jobs" / script, run_name="__main__")
        return json.loads(capsys.readouterr().out)

    return job


def test_the_ingest_job_lists_bad_files_and_fails_on_a_bad_source(job, tmp_path):
    write_pdf(tmp_path / "pdfs/good.pdf", ["Walrus"])
    (tmp_path / "pdfs/empty.pdf").touch()

    report = job("ingest.py", tmp_path / "pdfs", "--corpus", tmp_path / "corpus", "--set", "embedder=null")

    assert (report["added"], len(report["failed"])) == (1, 1)
    with pytest.raises(SystemExit, match="does not exist"):
        job("ingest.py", tmp_path / "absent", "--corpus", tmp_path / "corpus")


def test_the_nightly_job_takes_the_categories_of_earlier_runs(job, tmp_path):
    with serving_arxiv(tmp_path) as arxiv:
        common = ["--corpus", tmp_path / "corpus", *(f"--set={setting}" for setting in arxiv.overrides)]
        first = job("refresh_arxiv.py", *common, "--set=embedder=null", "--category=cs.IR", "--since=2024-03-01")
        arxiv.submit("2403.00001", ["Walrus"])
        second = job("refresh_arxiv.py", *common)

    assert (first["added"], second["added"]) == (0, 1)
    assert [hit.doc for hit in api.search("walrus", corpus=tmp_path / "corpus")] == ["2403.00001"]
