"""A library can be moved and copied."""

import json
import shutil

import pytest

import drpixel
from drpixel.errors import NotFound
from drpixel.models.images import decode
from drpixel.runtime.lance_table import header
from drpixel.storage import filesystem
from tests.library import Library, counts
from tests.pdfs import write_pdf
from tests.without_ray import library_without_ray

library = pytest.fixture(library_without_ray)


def is_sharp(library, doc):
    """Whether zoom draws from the file. The stored image has 175 pixels across that region."""
    return decode(library.searcher().zoom(doc, 1, (0, 0, 0.2, 0.2), 10**6)).width > 600


def forget_location(library):
    """Leaves the header that a corpus had before it recorded its location."""
    catalog = library.corpus.documents.open()
    catalog.update_schema_metadata({"drpixel": json.dumps({"format": 1, "state": header(catalog)["state"]})})


@pytest.mark.parametrize(
    ("carry", "is_recorded"), [(shutil.copytree, True), (shutil.copytree, False), (shutil.move, False)]
)
def test_a_corpus_follows_the_files_that_came_with_it(library, tmp_path, carry, is_recorded):
    for name in ("a.pdf", "deep/b.pdf", "deleted.pdf", "removed.pdf"):
        library.write(name, name)
    outside = write_pdf(tmp_path / "shared/outside.pdf", ["plums"])
    drpixel.ingest([library.folder, outside], corpus=library.uri, overrides="embedder=null")
    drpixel.remove("removed", corpus=library.uri)
    if not is_recorded:
        forget_location(library)
    carry(library.uri.parent, place := tmp_path / "backups/second")
    copy = Library(place / "pdfs", place / "corpus")
    (copy.folder / "deleted.pdf").unlink()
    sources = {"a": f"{copy.folder}/a.pdf", "b": f"{copy.folder}/deep/b.pdf", "outside": str(outside)}

    assert sources.items() < copy.docs().items() and is_sharp(copy, "b")
    assert counts(copy.ingest(prune=True)) == {"unchanged": 2, "removed": 1, "skipped": 1}
    assert copy.docs() == sources


def test_a_corpus_that_moves_alone_keeps_its_sources(library, tmp_path):
    source = library.write("a.pdf", "apples")
    library.ingest()
    write_pdf(tmp_path / "other/pdfs/a.pdf", ["another paper", "of that name"])
    library.uri = library.uri.rename(tmp_path / "other/corpus")
    assert library.docs() == {"a": str(source)} and counts(library.ingest()) == {"unchanged": 1}


def test_zoom_says_once_why_it_cannot_draw_from_the_file(library, caplog):
    gone = library.write("gone.pdf", "apples")
    library.write("edited.pdf", "pears")
    library.ingest()
    gone.unlink()
    library.write("edited.pdf", "plums")
    caplog.clear()
    searcher = library.searcher()
    for doc in ("gone", "gone", "edited"):
        assert decode(searcher.zoom(doc, 1, (0, 0, 0.2, 0.2), 10**6)).width == 175
    first, second = caplog.messages
    assert f"{gone}: it is gone" in first and "edited.pdf: it has changed" in second


def test_move_gives_documents_their_new_sources_and_lists_those_that_are_not_there(library, tmp_path):
    for name in ("a.pdf", "lost.pdf", "clash.pdf", "removed.pdf"):
        library.write(name, name)
    library.ingest()
    drpixel.remove("removed", corpus=library.uri)
    old, new = library.folder, shutil.copytree(library.folder, tmp_path / "new")
    (new / "lost.pdf").unlink()
    drpixel.ingest([new / "a.pdf", write_pdf(new / "clash.pdf", ["other"])], corpus=library.uri)

    report = drpixel.move(old, new, corpus=library.uri)

    assert (report.moved, [failure.source for failure in report.failed]) == (1, [f"{old}/lost.pdf", f"{old}/clash.pdf"])
    assert library.docs()["a"] == f"{new}/a.pdf" and "new-a" not in library.docs()
    assert counts(drpixel.ingest(new, corpus=library.uri)) == {"unchanged": 2, "skipped": 1}
    with pytest.raises(NotFound, match="No document"):
        drpixel.move(str(old)[:-1], new, corpus=library.uri)


def test_sources_move_to_s3_and_then_the_corpus_with_them(library, bucket):
    library.write("a.pdf", "apples")
    library.write("b.pdf", "pears")
    library.ingest()
    filesystem(bucket).put(str(library.uri.parent), f"{bucket}/library", recursive=True)
    shutil.rmtree(library.folder)
    remote = Library(f"{bucket}/library/pdfs", f"{bucket}/library/corpus")

    assert drpixel.move(library.folder, remote.folder, corpus=library.uri).moved == 2 and is_sharp(library, "a")
    assert counts(Library(remote.folder, library.uri).ingest()) == counts(remote.ingest()) == {"unchanged": 2}
    assert drpixel.remove("a", corpus=remote.uri, erase=True) == 1 and remote.docs() == {"b": f"{remote.folder}/b.pdf"}
