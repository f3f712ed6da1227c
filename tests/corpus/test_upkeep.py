import time

import pytest

from drpixel.api import open_corpus
from drpixel.corpus import upkeep, writer
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.upkeep import tidy
from drpixel.index import extend_indexes
from drpixel.index import vectors as indexes
from drpixel.ingestion import reindex as reindexing
from drpixel.ingestion.reindex import reindex
from drpixel.ingestion.remove import remove
from drpixel.runtime import lance_table
from tests.library import counts
from tests.pdfs import write_numbered
from tests.without_ray import library_without_ray

library = pytest.fixture(library_without_ray)
pytestmark = pytest.mark.slow

TEXT_ENCODER = "embedder.model=Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"


def before_first(monkeypatch, owner, name, interruption):
    """Runs `interruption` just before the next call of that function."""
    original = getattr(owner, name)

    def interrupted(*arguments, **options):
        monkeypatch.setattr(owner, name, original)
        interruption()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, interrupted)


def before_publishing(monkeypatch, interruption):
    """Between the commit of a wave's rows and that of its documents."""
    arm = lambda: before_first(monkeypatch, writer.Writer, "publish", interruption)  # noqa: E731
    before_first(monkeypatch, writer.Writer, "commit", arm)


def test_indexes_follow_the_corpus_and_small_files_are_merged(library, monkeypatch):
    monkeypatch.setattr(upkeep, "_MOST_SMALL_FRAGMENTS", 2)
    monkeypatch.setattr(indexes, "_SCAN_VALUES", 40 * 384)
    write_numbered(library.folder, 1, 30)
    library.ingest(TEXT_ENCODER)
    assert indexes.partitions_of(Snapshot(library.corpus).vectors["text"]) == 0
    for documents in range(2, 6):
        write_numbered(library.folder, documents, 30)
        library.ingest()
    snapshot = Snapshot(library.corpus)
    assert indexes.partitions_of(snapshot.vectors["text"]) > 0 and len(snapshot.pages.get_fragments()) <= 3
    for table in (snapshot.pages, snapshot.images, snapshot.vectors["text"]):
        assert {index.num_rows_indexed for index in table.describe_indices()} == {150}

    library.write("new.pdf", "Lava pours from the crater.")
    monkeypatch.setattr("drpixel.ingestion.ingest.tidy_if_due", lambda *_: None)
    library.ingest()
    assert library.found("lava", 1, overrides="search.text=0") == [("new", 1)]
    assert library.found("volcano", 1, overrides="search.keywords=0") == [("new", 1)]


def test_clean_up_spares_a_reader_and_later_erases_what_was_removed(library, monkeypatch):
    library.write("a.pdf", "apples")
    library.write("b.pdf", "pears")
    library.ingest()
    time.sleep(2.2)  # the reader's version is now older than the grace period, but was not replaced that long ago
    reader = Snapshot(library.corpus)
    image = reader.page("a", 1).image
    monkeypatch.setattr(lance_table, "GRACE_SECONDS", 2)
    remove(library.corpus, ["a"])
    assert reader.page("a", 1).image == image
    monkeypatch.setattr(lance_table, "GRACE_SECONDS", 0)
    tidy(library.corpus, extend_indexes)
    assert not any(image in path.read_bytes() for path in library.uri.rglob("data/*"))
    assert library.found("pears") == [("b", 1)]


def test_unpublished_rows_are_hidden_and_safe_from_clean_up(library, monkeypatch):
    library.write("a.pdf", "apples")
    monkeypatch.setattr(lance_table, "GRACE_SECONDS", 0)

    def meanwhile():
        tidy(library.corpus, extend_indexes)
        assert len(library.stored()) == 1 and library.found("apples") == []

    before_publishing(monkeypatch, meanwhile)
    assert counts(library.ingest()) == {"added": 1, "pages": 1}
    assert library.found("apples") == [("a", 1)]


def test_a_writer_that_another_overtakes_leaves_each_page_once(library, monkeypatch):
    library.write("a.pdf", "apples")
    before_publishing(monkeypatch, library.ingest)
    assert counts(library.ingest()) == {"unchanged": 1}
    assert [row[:2] for row in library.stored()] == [("a", 1)]


def test_a_writer_whose_claim_ran_out_publishes_nothing(library, monkeypatch):
    library.write("a.pdf", "apples")
    monkeypatch.setattr(upkeep, "_CLAIM_SECONDS", 0)
    before_publishing(monkeypatch, lambda: tidy(library.corpus, extend_indexes))
    assert "run this again" in library.ingest().failed[0].reason
    assert library.docs() == {}
    assert counts(library.ingest()) == {"added": 1, "pages": 1}


def test_reindex_needs_no_sources_resumes_and_takes_in_what_arrives_meanwhile(library, monkeypatch):
    source = library.write("a.pdf", "Lava pours from the crater.", "", "The striker scored.")
    library.ingest()
    source.unlink()
    searcher = library.searcher()

    def fail():
        assert [hit.page for hit in searcher.search("lava", 5)] == [1] and searcher.search("volcano", 5) == []
        raise KeyboardInterrupt

    before_first(monkeypatch, reindexing, "tidy", fail)
    with pytest.raises(KeyboardInterrupt):
        reindex(*open_corpus(library.uri, overrides=TEXT_ENCODER))
    library.write("b.pdf", "Knead the dough.")
    before_first(monkeypatch, reindexing, "tidy", library.ingest)
    assert reindex(*open_corpus(library.uri, overrides=TEXT_ENCODER)) == 1
    assert [searcher.search(query, 1)[0].doc for query in ("volcano", "bread")] == ["a", "b"]

    assert reindex(*open_corpus(library.uri, overrides="embedder=null")) == 0
    assert library.found("volcano") == [] and len(list((library.uri / "vectors").iterdir())) == 1
    monkeypatch.setattr(lance_table, "GRACE_SECONDS", 0)
    tidy(library.corpus, extend_indexes)
    assert list((library.uri / "vectors").iterdir()) == []


def test_an_ingest_that_a_reindex_overtakes_publishes_no_page_without_its_vectors(library, monkeypatch):
    library.write("a.pdf", "Lava pours from the crater.")
    before_publishing(monkeypatch, lambda: reindex(*open_corpus(library.uri, overrides=TEXT_ENCODER)))
    assert len(library.ingest().failed) == 1
    assert library.ingest().added == 1 and library.found("volcano") == [("a", 1)]
