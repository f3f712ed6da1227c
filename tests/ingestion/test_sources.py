import os

import pytest

from drpixel.errors import DrpixelError
from drpixel.ingestion.sources import list_source, list_sources


@pytest.fixture
def tree(tmp_path):
    for name in ("a.pdf", "B.PDF", "notes.txt", "sub/c.png", "sub/deep/d.pdf", "[1] x/e.pdf", ".git/f.pdf", "._a.pdf"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x")
    (tmp_path / "sub/loop").symlink_to(tmp_path / "sub")
    return tmp_path


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("", "B.PDF e.pdf a.pdf c.png d.pdf"),
        ("/sub/../a.pdf", "a.pdf"),
        ("/*.pdf", "a.pdf"),
        ("/**/*.pdf", "e.pdf a.pdf d.pdf"),
        ("/s*", "c.png d.pdf"),
        ("/[1] x", "e.pdf"),
    ],
)
def test_files_folders_and_globs_are_listed(tree, source, names):
    assert [os.path.basename(file.source) for file in list_source(f"{tree}{source}").files] == names.split()


@pytest.mark.parametrize(("source", "message"), [("gone", "does not exist"), ("*.tif", "holds no PDFs")])
def test_a_source_without_documents_is_an_error(tree, source, message):
    with pytest.raises(DrpixelError, match=message):
        list_source(tree / source)


def test_a_dangling_link_is_listed_with_its_cause(tree):
    (tree / "link.pdf").symlink_to(tree / "gone.pdf")
    [failure] = list_source(tree).unreadable
    assert (failure.source, failure.reason) == (f"{tree}/link.pdf", "it cannot be read: No such file or directory")


def test_what_cannot_be_read_outside_a_glob_is_no_failure_of_it(tree):
    (tree / "sub/link.pdf").symlink_to(tree / "gone.pdf")
    assert [len(list_source(f"{tree}/{glob}").unreadable) for glob in ("*.pdf", "s*", "**/*.pdf")] == [0, 1, 1]


def test_of_several_sources_one_that_holds_nothing_is_a_failure_beside_the_others(tree):
    (tree / "empty").mkdir()
    good, empty = list_sources([tree / "a.pdf", tree / "empty"])
    assert len(good.files) == 1 and "holds no PDFs" in empty.unreadable[0].reason
    with pytest.raises(DrpixelError, match="does not exist"):
        list_sources([tree / "gone", tree / "empty"])
