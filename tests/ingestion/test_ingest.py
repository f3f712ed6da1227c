"""The corpus follows its sources."""

import json
import os
import shutil
import signal
import threading
from contextlib import suppress

import psutil
import pymupdf
import pytest

import drpixel
from drpixel.errors import DrpixelError, NotFound
from drpixel.ingestion import ingest, inspect_files
from drpixel.ingestion.remove import remove
from tests.library import counts
from tests.pdfs import write_endless_pdf, write_numbered


@pytest.fixture
def forbid(monkeypatch):
    def forbid(module, name):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail(f"{name} was called"))

    return forbid


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_second_ingest_reads_no_pdf_and_changes_nothing(library, forbid):
    library.write("a.pdf", "apples", "pears")
    (library.folder / "empty.pdf").touch()
    first = library.ingest()
    assert (first.added, first.pages, len(first.failed)) == (1, 2, 1)
    before = files_of(library.uri)
    forbid(ingest, "inspect_files")
    forbid(ingest, "cluster")
    assert counts(library.ingest()) == {"unchanged": 1, "failed": first.failed}
    assert files_of(library.uri) == before


def test_an_edit_replaces_the_pages_even_with_size_and_time_kept(library):
    path = library.write("a.pdf", "apples", "pears")
    library.ingest()
    before = path.stat()
    library.write("a.pdf", "apples", "plums")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert counts(library.ingest()) == {"updated": 1, "pages": 2}
    assert (library.found("pears"), library.found("plums")) == ([], [("a", 2)])
    assert len(library.stored()) == 2


def test_a_renamed_touched_or_copied_file_is_not_rendered_again(library, forbid):
    library.write("a.pdf", "apples")
    touched = library.write("b.pdf", "pears")
    library.ingest()
    (library.folder / "a.pdf").rename(library.folder / "moved.pdf")
    touched.touch()
    shutil.copy(touched, library.folder / "copy.pdf")
    forbid(ingest, "cluster")
    assert counts(library.ingest(prune=True)) == {"added": 1, "updated": 1, "unchanged": 1}
    assert library.docs()["a"] == str(library.folder / "moved.pdf")
    assert len(library.stored()) == 2


def test_two_files_that_swap_names_keep_their_pages(library):
    a, b = library.write("a.pdf", "apples"), library.write("b.pdf", "pears")
    library.ingest()
    held = a.read_bytes()
    a.write_bytes(b.read_bytes())
    b.write_bytes(held)
    assert counts(library.ingest()) == {"updated": 2}
    assert (library.found("apples"), library.found("pears")) == ([("b", 1)], [("a", 1)])


def test_the_same_bytes_under_two_names_are_found_once_and_outlive_either(library):
    library.write("a.pdf", "apples")
    library.write("b.pdf", "apples")
    assert counts(library.ingest()) == {"added": 2, "pages": 1}
    assert library.found("apples") == [("a", 1)]
    assert library.found("apples", doc="b") == [("b", 1)]
    remove(library.corpus, ["a"])
    assert library.found("apples") == [("b", 1)]


def test_files_with_one_name_are_two_documents_and_ids_never_change(library):
    library.write("b/paper.pdf", "pears")
    library.ingest()
    library.write("a/paper.pdf", "apples")
    library.write("z/a/paper.pdf", "plums")
    library.ingest()
    assert (library.found("pears"), library.found("apples")) == ([("paper", 1)], [("a-paper", 1)])
    assert len(library.docs()) == 3


def test_remove_takes_ids_or_sources_and_all_or_nothing(library):
    write_numbered(library.folder, 3, 1)
    library.ingest()
    with pytest.raises(NotFound, match="'nope'"):
        remove(library.corpus, ["report0", "nope"])
    assert remove(library.corpus, ["report0", str(library.folder / "report1.pdf")]) == 2
    assert [row[0] for row in library.stored()] == ["report2"]


def test_prune_drops_only_what_is_gone_from_the_named_source(library):
    for name in ("a/1.pdf", "a/2.pdf", "ab/3.pdf"):
        library.write(name, name)
    library.ingest()
    (library.folder / "a/2.pdf").unlink()
    (library.folder / "ab/3.pdf").unlink()
    assert library.ingest().removed == 0
    assert drpixel.ingest(library.folder / "a", corpus=library.uri, prune=True).removed == 1
    assert set(library.docs()) == {"1", "3"}


def test_a_listing_that_fails_or_is_empty_prunes_nothing(library):
    path = library.write("a.pdf", "apples")
    library.ingest()
    path.unlink()
    with pytest.raises(DrpixelError, match="holds no PDFs"):
        library.ingest(prune=True)
    (library.folder / "unmounted.pdf").symlink_to("/nowhere/x.pdf")
    assert len(library.ingest(prune=True).failed) == 1
    shutil.rmtree(library.folder)
    with pytest.raises(DrpixelError, match="does not exist"):
        library.ingest(prune=True)
    assert library.found("apples") == [("a", 1)]


def test_bad_files_are_listed_each_time_and_come_in_once_mended(library):
    good = library.write("good.pdf", "apples")
    (library.folder / "truncated.pdf").write_bytes(good.read_bytes()[:600])
    (library.folder / "empty.pdf").touch()
    (library.folder / "HTML.pdf").write_text("<!DOCTYPE html><html><body>Sign in</body></html>")
    pymupdf.open(good).save(library.folder / "password.pdf", encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="x")
    report = library.ingest()
    assert report.added == 1 and len(report.failed) == 4
    assert all(os.path.basename(failure.source)[:-4] in failure.reason for failure in report.failed)
    assert library.ingest().failed == library.ingest(retry_failed=True).failed == report.failed
    assert len(library.corpus.status()["failed"]) == 4
    for name in ("truncated", "empty", "HTML"):
        library.write(f"{name}.pdf", name)
    (library.folder / "password.pdf").unlink()
    assert counts(library.ingest()) == {"added": 3, "unchanged": 1, "pages": 3}
    assert library.corpus.status()["failed"] == []


def test_a_file_that_breaks_keeps_its_earlier_pages(library):
    path = library.write("a.pdf", "apples")
    library.ingest()
    path.write_bytes(b"")
    assert "earlier version" in library.ingest().failed[0].reason
    assert library.found("apples") == [("a", 1)]


def test_a_pdf_that_hangs_the_renderer_costs_only_itself_and_is_tried_again(library):
    write_numbered(library.folder, 2, 1)
    write_endless_pdf(library.folder / "report0a.pdf")
    report = library.ingest("ingest.page_seconds=2")
    assert report.added == 2 and "more than 2 s" in report.failed[0].reason
    assert "more than 1 s" in library.ingest("ingest.page_seconds=1").failed[0].reason


def test_a_pdf_that_crashes_the_renderer_costs_only_itself(library):
    write_numbered(library.folder, 2, 1)
    endless = write_endless_pdf(library.folder / "report0a.pdf")
    finished = threading.Event()

    def crash_the_workers_renderer():
        while not finished.wait(0.1):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    in_worker = "drpixel.documents.sandbox" in child.cmdline() and child.ppid() != os.getpid()
                    if in_worker and str(endless) in [file.path for file in child.open_files()]:
                        child.send_signal(signal.SIGSEGV)

    threading.Thread(target=crash_the_workers_renderer).start()
    try:
        report = library.ingest()
    finally:
        finished.set()
    assert report.added == 2 and report.failed[0].reason == "it crashed the renderer (SIGSEGV)"
    assert library.ingest().failed == report.failed


def test_a_long_document_is_spread_over_tasks_and_progress_counts_its_pages(library):
    write_numbered(library.folder, 1, 150)
    seen = []
    library.ingest("ingest.commit_seconds=0.01", on_progress=lambda *progress: seen.append(progress))
    assert len(seen) > 3 and seen == sorted(seen) and (seen[0], seen[-1]) == ((0, 150), (150, 150))
    assert [row[1:3] for row in library.stored()] == [
        (page, f"A common page, number {page}, of report0x.") for page in range(1, 151)
    ]


def test_many_files_are_surveyed_on_ray(library, monkeypatch):
    monkeypatch.setattr(inspect_files, "_MANY_FILES", 2)
    write_numbered(library.folder, 3, 1)
    assert counts(library.ingest()) == {"added": 3, "pages": 3}


def test_a_corpus_refuses_settings_that_it_was_not_built_with(library):
    library.write("a.pdf", "apples")
    library.ingest()
    with pytest.raises(DrpixelError, match=r"render\.dpi=150"):
        library.ingest("render.dpi=72")
    for attempt in (library.ingest, library.searcher):
        with pytest.raises(DrpixelError, match="drpixel reindex"):
            attempt("embedder.model=other/model")


@pytest.mark.parametrize("table", ["documents", "pages", "images"])
def test_a_newer_format_is_refused_by_name(library, table):
    library.write("a.pdf", "apples")
    library.ingest()
    getattr(library.corpus, table).open().update_schema_metadata({"drpixel": json.dumps({"format": 99})})
    with pytest.raises(DrpixelError, match="format version 99"):
        library.found("apples")


def test_a_source_that_is_empty_keeps_its_documents_from_the_prune_of_a_folder_above(library):
    library.write("a.pdf", "Otters.")
    library.write("mount/b.pdf", "Herons.")
    library.ingest()
    (library.folder / "mount/b.pdf").unlink()
    report = drpixel.ingest([library.folder, library.folder / "mount"], corpus=library.uri, prune=True)
    assert (report.removed, len(report.failed)) == (0, 1)
