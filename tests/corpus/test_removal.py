"""Removed means removed."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from lance.file import LanceFileReader

import drpixel
from drpixel.api import open_corpus
from drpixel.corpus import upkeep
from drpixel.corpus.records import VectorSpace
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.tables import image_rows, vector_rows
from drpixel.documents.files import File, stamp
from drpixel.errors import NotFound
from drpixel.index import create_indexes, extend_indexes, vectors
from drpixel.ingestion.ingest import ingest_files
from drpixel.runtime import lance_table
from tests.library import counts
from tests.pdfs import write_pdf
from tests.without_ray import library_without_ray

library = pytest.fixture(library_without_ray)

SECRET = "zanzibar"


def traces(library, image):
    """The files of the corpus that hold the secret word or that image, compressed or not."""
    found = set()
    for path in filter(lambda path: path.is_file(), library.uri.rglob("*")):
        columns = LanceFileReader(str(path)).read_all().to_table().to_pydict() if path.suffix == ".lance" else {}
        data = path.read_bytes() + repr(columns).encode()
        # The keyword index holds its words in an automaton. Those of the public document have 12 letters.
        if SECRET.encode() in data or image in data or sum(columns.get("_token_total_length", ())) > 12:
            found.add(path.relative_to(library.uri))
    return found


@pytest.fixture
def image(library, request):
    """The image of the document "secret", in a corpus of which it is less than a tenth."""
    library.write("public.pdf", *["Apples grow on trees."] * 12)
    if getattr(request, "param", "") == "in files of its own":
        library.ingest()
    write_pdf(library.folder / "secret.pdf", [f"The code is {SECRET}."], title=f"About {SECRET}")
    library.ingest()
    image = Snapshot(library.corpus).page("secret", 1).image
    assert {path.parts[0] for path in traces(library, image)} == {"documents.lance", "pages.lance", "images.lance"}
    assert any("_indices" in path.parts for path in traces(library, image))
    return image


def test_a_removed_document_stays_out_until_it_is_named_or_changes(library):
    named, edited = library.write("named.pdf", "apples"), library.write("edited.pdf", "pears")
    library.ingest()
    assert drpixel.remove(["named", edited], corpus=library.uri) == 2
    assert drpixel.remove("named", corpus=library.uri) == 0
    assert counts(library.ingest(prune=True, retry_failed=True)) == {"skipped": 2}
    edited.touch()
    shutil.copy(named, library.folder / "copy.pdf")
    assert counts(library.ingest()) == {"skipped": 3} and library.stored() == []

    library.write("edited.pdf", "plums")
    report = drpixel.ingest([named, library.folder], corpus=library.uri)
    assert counts(report) == {"added": 2, "pages": 2, "skipped": 1}
    assert (library.found("apples"), library.found("plums")) == ([("named", 1)], [("edited", 1)])
    assert [row["source"] for row in drpixel.status(corpus=library.uri)["removed"]] == [f"{library.folder}/copy.pdf"]


def test_removing_one_of_two_copies_names_the_other(library, caplog):
    library.write("a.pdf", "apples")
    library.write("b.pdf", "apples")
    library.ingest()
    drpixel.remove("a", corpus=library.uri, erase=True)
    (library.folder / "a.pdf").touch()
    assert "stay in the corpus as b" in caplog.text
    assert counts(library.ingest()) == {"unchanged": 1, "skipped": 1} and library.found("apples") == [("b", 1)]


@pytest.mark.parametrize(("image", "earlier"), [("in files of its own", False), ("", True)], indirect=["image"])
def test_erasing_leaves_no_byte(library, image, earlier):
    analysis = library.corpus.pages.open().describe_indices()[-1].details
    searcher = library.searcher()
    library.corpus.images.write(image_rows([1], [0], [image]))  # as a killed run leaves it
    if earlier:
        drpixel.remove("secret", corpus=library.uri)
    assert drpixel.remove("secret", corpus=library.uri, erase=True) == (not earlier)
    assert traces(library, image) == set()
    assert len(searcher.search("apples", 20)) == len(library.stored()) == 12
    assert library.corpus.pages.open().describe_indices()[-1].details == analysis


def test_erasing_reaches_a_document_of_which_there_is_no_record(library, image):
    (library.folder / "secret.pdf").unlink()
    library.ingest(prune=True)
    with pytest.raises(NotFound, match="what had left it before was erased"):
        drpixel.remove(["public", "secret"], corpus=library.uri, erase=True)
    assert traces(library, image) == set() and set(library.docs()) == {"public"}


def test_ingests_with_nothing_new_erase_it_in_time(library, image, monkeypatch):
    drpixel.remove("secret", corpus=library.uri)
    monkeypatch.setattr(lance_table, "GRACE_SECONDS", 0)
    library.ingest()
    assert {path.parts[0] for path in traces(library, image)} <= {"pages.lance"}
    monkeypatch.setattr(upkeep, "_PURGE_SECONDS", 0)
    library.ingest()
    library.ingest()
    assert traces(library, image) == set()
    monkeypatch.setattr(upkeep, "tidy", lambda *_: pytest.fail("no upkeep is due"))
    assert counts(library.ingest()) == {"unchanged": 1, "skipped": 1}


def test_erasing_deletes_the_pdf_only_where_the_corpus_downloaded_it(library):
    own = library.write("a.pdf", "apples")
    library.ingest()
    paper = write_pdf(library.uri / "arxiv/2401.00001.pdf", ["pears"])
    ingest_files(library.corpus, [File(str(paper), stamp(str(paper)))], open_corpus(library.uri)[1])
    assert drpixel.remove(["a", "2401.00001"], corpus=library.uri, erase=True) == 2
    assert own.exists() and not paper.exists()


def test_erasing_spares_the_files_of_an_ingest_that_is_running(library, caplog):
    library.write("a.pdf", "apples")
    library.ingest()
    library.write("b.pdf", "pears")
    library.ingest(on_progress=lambda done, total: done and drpixel.remove("a", corpus=library.uri, erase=True))
    assert [row[0] for row in library.stored()] == ["b"] and "erase again" in caplog.text


def test_erasing_reaches_vector_indexes_and_unused_vector_tables(library, monkeypatch):
    library.write("a.pdf", "apples")
    library.write("b.pdf", "pears")
    library.ingest()
    corpus, snapshot = library.corpus, Snapshot(library.corpus)
    unused, space = (VectorSpace(name, {"model": name}, 16, ["text"], [1], {}) for name in ("unused", "used"))
    for each in (unused, space):
        corpus.create_space(each, create_indexes)
    corpus.update(lambda catalog: setattr(catalog.state, "space", space))
    for serial in snapshot.rows:
        rows = vector_rows([serial + 1] * 1000, [serial] * 1000, np.random.default_rng(0).random((1000, 16)))
        corpus.vectors(space, "text").add([rows])
    monkeypatch.setattr(vectors, "_SCAN_VALUES", 0)
    upkeep.tidy(corpus, extend_indexes)
    for doc, left in (("a", [1000]), ("b", [])):
        drpixel.remove(doc, corpus=library.uri, erase=True)
        codes = (library.uri / "vectors").rglob("auxiliary.idx")
        assert [LanceFileReader(str(path)).metadata().num_rows for path in codes] == left
    assert [path.name for path in (library.uri / "vectors").iterdir()] == ["used-text.lance"]


FULL_DISK = """
mount -t tmpfs -o size=16m none "$1" && cp -r "$2" "$1/corpus"
cat /dev/zero > "$1/filler"
exec "$0" -c '
import shutil, sys, drpixel
corpus = sys.argv[1] + "/corpus"
try:
    drpixel.remove("secret", corpus=corpus)
except drpixel.DrpixelError as error:
    print(error)
print(drpixel.remove("secret", corpus=corpus, erase=True), shutil.disk_usage(corpus).free > 0)
shutil.copytree(corpus, sys.argv[2])
' "$1" "$3"
"""


READ_ONLY = """
mount --bind "$1/pages.lance" "$1/pages.lance" && mount -o remount,ro,bind "$1/pages.lance"
exec "$0" -m drpixel remove --erase --corpus "$1"
"""


def with_own_mounts(script, *paths):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this system lets no user mount a disk")
    command = ["unshare", "-rm", "sh", "-c", script, sys.executable, *paths]
    return subprocess.run(command, capture_output=True, text=True)


def test_erasing_fails_if_old_files_cannot_be_deleted(library, image):
    done = with_own_mounts(READ_ONLY, library.uri)
    assert done.returncode == 1 and "pages.lance could not be deleted" in done.stderr


def test_a_full_disk_is_named_and_erasing_still_works(library, image, tmp_path):
    (tmp_path / "disk").mkdir()
    done = with_own_mounts(FULL_DISK, tmp_path / "disk", library.uri, tmp_path / "after")
    assert done.stdout.endswith("`drpixel remove --erase`.\n1 True\n") and "the disk is full" in done.stdout, done
    library.uri = tmp_path / "after"
    assert traces(library, image) == set() and len(library.stored()) == 12
