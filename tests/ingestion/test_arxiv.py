import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from drpixel import api
from drpixel.config import load_settings
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError, UsageError
from drpixel.ingestion.arxiv import client
from drpixel.ingestion.arxiv.connection import connect
from drpixel.ingestion.arxiv.harvest import harvest, unfollow
from drpixel.ingestion.arxiv.metadata import ids_in, parse_id
from drpixel.ingestion.arxiv.stored_papers import StoredPapers
from drpixel.ingestion.remove import remove
from drpixel.retrieval.hits import Filter
from drpixel.storage import filesystem
from tests.commands import drpixel_json
from tests.ingestion.arxiv_server import Reply, serving_arxiv

A, B, C, D, OLD = "2403.00001", "2403.00002", "2403.00003", "2403.00004", "hep-th/9901001"
MARCH = {"categories": ["cs.IR"], "since": "2024-03"}


@pytest.fixture
def arxiv(tmp_path):
    with serving_arxiv(tmp_path) as server:
        yield server


@pytest.fixture
def corpus(tmp_path):
    return Corpus(tmp_path / "corpus")


@pytest.fixture
def run(arxiv, corpus, ray_cluster):
    def run(*overrides, into=corpus, **options):
        arxiv.requests.clear()
        return harvest(*api.open_corpus(into.uri, None, ["embedder=null", *arxiv.overrides, *overrides]), **options)

    return run


def connection(arxiv, *overrides):
    return connect(load_settings((), [*arxiv.overrides, *overrides]).arxiv)


def counts(report):
    return report.added, report.updated, report.unchanged, report.removed, len(report.failed)


def held(corpus):
    return {row["doc"]: row["pages"] for row in corpus.status()["contents"]}


def found(corpus, query, **within):
    return [hit.doc for hit in api.search(query, corpus=corpus.uri, within=Filter(**within))]


def test_a_corpus_follows_its_categories(arxiv, corpus, run, monkeypatch, tmp_path):
    arxiv.submit(A, ["Walrus tusks"], "2024-03-05", title="On\n  walruses", categories="cs.IR cs.CL")
    arxiv.submit(B, ["Walrus whiskers"], authors="The Arctic Survey")
    arxiv.submit(C, ["Otters"])
    arxiv.submit(OLD, ["Walrus strings"], categories="hep-th")
    arxiv.submit("2402.00001", ["Too early"], "2024-02-28")
    arxiv.submit("2403.00009", ["Elsewhere"], categories="physics.optics")

    assert counts(run(categories=["cs.ir,cs.CL", "hep-th"], since="2024-03")) == (4, 0, 0, 0, 0)
    assert arxiv.downloads == [f"{paper}v1" for paper in (A, B, C, OLD)]
    [hit] = api.search("tusks", corpus=corpus.uri)
    assert (hit.doc, hit.title, hit.date, hit.categories) == (A, "On walruses", "2024-01-01", ("cs.IR", "cs.CL"))
    assert found(corpus, "walrus", categories=("hep-th",)) == [OLD]
    assert found(corpus, "walrus", author="arctic") == [B]

    version = corpus.catalog().dataset.version
    with monkeypatch.context() as patch:
        patch.setattr("ray.is_initialized", lambda: pytest.fail("nothing is new, yet Ray is asked for"))
        assert counts(run()) == (0, 0, 3, 0, 0)
    assert (arxiv.downloads, corpus.catalog().dataset.version) == ([], version)

    arxiv.today = "2024-03-20"
    arxiv.submit(A, ["Narwhal tusks", "More narwhals"], "2024-03-10")  # announced later on the day of the last run
    arxiv.amend(B, title="Whiskers, corrected")
    arxiv.submit(C, [])
    remove(corpus, [OLD])
    arxiv.submit(OLD, ["Unwanted strings"])
    moved = Corpus(shutil.move(corpus.uri, tmp_path / "moved"))

    assert counts(run(into=moved)) == (0, 2, 0, 1, 0)
    assert arxiv.downloads == [f"{A}v2"]
    assert held(moved) == {A: 2, B: 1}
    assert found(moved, "walrus") == found(moved, "walrus", title="corrected") == [B]
    assert StoredPapers(moved).watermarks() == dict.fromkeys(["cs.IR", "cs.CL", "hep-th"], "2024-03-19")

    unfollow(moved, ["CS.ir"])
    arxiv.submit(D, ["Too late"])
    assert counts(run(into=moved, ids=[OLD])) == (1, 0, 0, 0, 0)
    assert run(into=moved).added == 0
    assert held(moved) == {A: 2, B: 1, OLD: 1}


def test_papers_that_fail_are_listed_until_they_come_in(arxiv, corpus, run, tmp_path):
    arxiv.submit(A, ["Fine"], "2024-03-01")
    arxiv.submit(B, ["Slow to compile"], "2024-03-02")
    pdf = arxiv.submit(C, ["Cut short"], "2024-03-03")
    arxiv.submit(D, ["Damaged"], "2024-03-04")
    arxiv.faults[f"/pdf/{B}"] = [Reply(b"<html>Processing submission</html>")] * 10
    arxiv.faults[f"/pdf/{C}"] = [Reply(pdf[:300], headers={"Content-Length": len(pdf)}), Reply(pdf[:300])] * 5
    arxiv.faults[f"/pdf/{D}"] = [Reply(b"%PDF-1.5 nonsense %%EOF")]

    first = run(**MARCH)
    assert counts(first) == (1, 0, 0, 0, 3)
    assert "not be generated yet" in first.failed[0].reason
    assert "broke off" in first.failed[1].reason
    assert len(corpus.status()["failed"]) == 3

    (tmp_path / "served.pdf").unlink()
    (tmp_path / "own.pdf").touch()
    api.ingest(tmp_path, corpus=corpus.uri, prune=True)  # the folder that holds the corpus
    second = run()
    assert [failure.source for failure in second.failed] == [failure.source for failure in first.failed]
    assert "truncated" in second.failed[1].reason
    assert set(arxiv.downloads) == {f"{B}v1", f"{C}v1"}

    assert counts(run(retry_failed=True)) == (3, 0, 0, 0, 0)
    arxiv.submit(A, ["Finer"])
    arxiv.faults[f"/pdf/{A}"] = [Reply(status=404)]
    [failure] = run().failed
    assert "earlier version stay" in failure.reason
    assert Snapshot(corpus).page(A, 1).text == "Fine"

    remove(corpus, [A])
    assert counts(run()) == (0, 0, 0, 0, 0)
    assert arxiv.downloads == []


def test_the_watermark_passes_only_papers_that_are_stored_or_recorded(arxiv, corpus, run, monkeypatch):
    for paper, day in ((D, 8), (C, 6), (A, 2), (B, 4)):
        arxiv.submit(paper, [f"Paper {paper}"], f"2024-03-0{day}")
    arxiv.faults[f"/pdf/{A}"] = [Reply(status=404)] * 2

    assert counts(run(**MARCH, limit=1)) == (0, 0, 0, 0, 1)
    assert StoredPapers(corpus).watermarks() == {"cs.IR": "2024-03-02"}

    def put_until_killed(stored, paper, pdf, put=StoredPapers.put):
        file = put(stored, paper, pdf)
        if paper.id == C:
            raise KeyboardInterrupt
        return file

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(StoredPapers, "put", put_until_killed)
        run("arxiv.wave_seconds=1e-9")
    assert (held(corpus), StoredPapers(corpus).watermarks()) == ({B: 1}, {"cs.IR": "2024-03-04"})

    arxiv.faults[f"/pdf/{D}"] = [Reply(status=503, headers={"Retry-After": 86400})]
    with pytest.raises(DrpixelError, match="wait of 1440 minutes"):
        run(since="2024-03-09")
    assert held(corpus) == {B: 1, C: 1}

    arxiv.faults.clear()
    assert run().failed == []
    assert arxiv.downloads == [f"{A}v1", f"{D}v1"]
    assert held(corpus) == dict.fromkeys([A, B, C, D], 1)


def test_a_corpus_on_object_storage_keeps_its_papers_there(arxiv, run, bucket):
    corpus = Corpus(f"{bucket}/corpus")
    arxiv.submit(A, ["Walrus"])
    arxiv.submit(B, ["Otter"])
    assert counts(run(into=corpus, **MARCH)) == (2, 0, 0, 0, 0)

    pdf = arxiv.submit(A, ["Narwhal", "Beluga"])
    arxiv.submit(B, [])
    assert counts(run(into=corpus)) == (0, 1, 0, 1, 0)
    assert held(corpus) == {A: 2}
    assert list(filesystem(bucket).cat(f"{corpus.uri}/arxiv/*.pdf").values()) == [pdf]


def test_the_command_fetches_a_list_of_ids(arxiv, corpus, ray_cluster, tmp_path):
    arxiv.submit(A, ["First draft"])
    arxiv.submit(A, ["Second", "draft"])
    arxiv.submit(OLD, ["Strings"])
    arxiv.submit(B, ["Wrong"])
    arxiv.submit(B, [])
    listed = tmp_path / "ids.txt"
    listed.write_text(f"# to read\r\nhttps://arxiv.org/abs/{OLD}\r\n\r\n{B}, {C}; ../up\r\n", encoding="utf-8-sig")
    settings = [f"--set={setting}" for setting in ("embedder=null", *arxiv.overrides)]

    report = drpixel_json("arxiv", f"arXiv:{A}v1", "--ids", listed, "--corpus", corpus.uri, *settings, status=3)

    assert held(corpus) == {A: 1, OLD: 1}
    assert {failure["source"]: failure["reason"][:19] for failure in report["failed"]} == {
        B: "it was withdrawn",
        C: "arXiv has no such p",
        "../up": "it is not an arXiv ",
    }


def test_listing_survives_flow_control_empty_replies_and_expired_tokens(arxiv):
    for paper in (A, B, C, D, "2403.00005"):
        arxiv.submit(paper, ["Text"])
    arxiv.faults["from="] = [Reply(status=503, headers={"Retry-After": 1}), Reply(), Reply(b"<html/>")]
    arxiv.faults["resumptionToken"] = [None, arxiv.error("badResumptionToken")]

    with connection(arxiv) as link:
        papers, _ = client.changed_since(link, "cs:cs:IR", "2024-03-01")
        assert client.changed_since(link, "cs:cs:CL", "2024-03-01")[0] == []
        arxiv.faults["from="] = [Reply()] * 5
        with pytest.raises(DrpixelError, match="reply was empty"):
            client.changed_since(link, "cs:cs:IR", "2024-03-01")

    assert [paper.id for paper in papers] == list(arxiv.records)
    assert arxiv.requests[1][0] - arxiv.requests[0][0] >= 1


def test_runs_take_turns_and_pause_between_all_requests(arxiv):
    arxiv.faults["ListSets"] = [Reply(status=302, headers={"Location": "/oai?verb=ListSets"})]
    spans = []

    def ask_twice():
        with connection(arxiv, "arxiv.pause_seconds=0.1") as link:
            began = time.monotonic()
            assert client.categories(link) == client.categories(link)
            spans.append((began, time.monotonic()))

    with ThreadPoolExecutor() as pool:
        for future in [pool.submit(ask_twice), pool.submit(ask_twice)]:
            future.result()

    assert len(arxiv.requests) == 5
    assert spans[0][1] <= spans[1][0]
    assert all(later[0] - earlier[0] > 0.09 for earlier, later in pairwise(arxiv.requests))  # file times are coarse


def test_arxiv_itself_cannot_be_asked_faster():
    with pytest.raises(UsageError, match="three seconds"):
        load_settings((), ["arxiv.pause_seconds=1"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "follows no arXiv category"),
        ({"categories": ["cs.IRR"]}, "did you mean cs.IR"),
        ({"categories": ["cs"], "since": "March"}, "not a date"),
        ({"categories": ["cs"], "since": "2999"}, "in the future"),
        ({"categories": ["cs"], "limit": 0}, "1 or more"),
        ({"ids": [A], "since": "2024"}, "applies to categories"),
    ],
)
def test_wrong_usage_creates_nothing(corpus, run, options, message):
    with pytest.raises(UsageError, match=message):
        run(**options)
    assert not corpus.exists()


def test_a_first_run_does_not_start_on_all_of_arxiv(arxiv, run):
    arxiv.submit(A, ["Years ago"])
    assert counts(run(categories=["cs"])) == (0, 0, 0, 0, 0)


def test_records_are_read_without_tex_or_affiliations(arxiv):
    authors = r"Z\"urich Group (1, 2), \L\'od\'{z} Team~B, Jr., and Cura{\c c}ao Cr\'{\i}tica ((1) Lab, Inc. (2) Dept)"
    arxiv.submit(A, ["Text"], title=r"R\&D at {\O}resund: $\cos\lambda \le 1$", authors=authors)
    with connection(arxiv) as link:
        description = client.look_up(link, A, 0).description
    assert description.title == r"R&D at Øresund: $\cos\lambda \le 1$"
    assert description.authors == ("Zürich Group", "Łódź Team B, Jr.", "Curaçao Crítica")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("arXiv: 0704.0001", ("0704.0001", 0)),
        ("https://arxiv.org/pdf/2403.00001v12.pdf", (A, 12)),
        ("https://doi.org/10.48550/arXiv.2403.00001", (A, 0)),
        ('"math.GT/0309136v2"', ("math/0309136", 2)),
        ("solv-int/9901001", ("solv-int/9901001", 0)),
        ("2403.1", None),
    ],
)
def test_ids_are_read_as_people_write_them(text, expected):
    assert [parse_id(name) for name in ids_in(text)] == [expected]


def test_a_date_before_arxiv_s_first_and_a_throttle_stop_nothing(arxiv, run):
    arxiv.submit(A, ["Walrus"])
    arxiv.faults["/pdf/"] = [Reply(b"", 406)]
    assert counts(run(categories=["cs.IR"], since="2000")) == (1, 0, 0, 0, 0)
