"""Pipes, dangling links, odd names and huge files."""

import os

import numpy as np
import pytest
from PIL import Image

from drpixel.config.corpus import RenderSettings
from drpixel.corpus.doc_ids import free_name
from drpixel.documents.files import File
from drpixel.documents.formats import scan
from drpixel.documents.records import BrokenFile
from drpixel.documents.sandbox import Renderer
from drpixel.errors import DrpixelError
from drpixel.evaluation.benchmarks import read_benchmark
from drpixel.ingestion.sources import list_source
from drpixel.models.images import decode
from tests.without_ray import library_without_ray

library = pytest.fixture(library_without_ray)


def test_a_named_pipe_is_listed_and_never_opened(library):
    library.write("a.pdf", "apples")
    os.mkfifo(pipe := library.folder / "pipe.pdf")
    report = library.ingest()
    assert report.added == 1 and report.failed == list_source(pipe).unreadable
    assert (report.failed[0].source, report.failed[0].reason) == (str(pipe), "it cannot be read: Not a regular file")


def test_what_cannot_be_listed_spares_only_itself_from_pruning(library, tmp_path, caplog):
    for name in ("kept.pdf", "deleted.pdf", "../../drive/linked.pdf", "../../drive/inner/mounted.pdf"):
        library.write(name, name)
    (library.folder / "linked.pdf").symlink_to(tmp_path / "drive/linked.pdf")
    (library.folder / "mount").symlink_to(tmp_path / "drive/inner")
    library.ingest()
    (tmp_path / "drive").rename(tmp_path / "unmounted")
    (library.folder / "deleted.pdf").rename(library.folder / os.fsdecode(b"caf\xe9.pdf"))
    report = library.ingest(prune=True)
    assert (report.removed, len(report.failed)) == (1, 2) and "spared 2 documents" in caplog.text
    assert set(library.docs()) == {"kept", "linked", "mounted"}


@pytest.mark.parametrize(
    ("source", "doc"),
    [
        ("https://example.org/my%20report.pdf", "my report"),
        ("http://example.org/caf%C3%A9.pdf?version=1.2#page=3", "café"),
        ("s3://bucket/my%20report.pdf", "my%20report"),
        ("/papers/my%20report.pdf", "my%20report"),
    ],
)
def test_only_a_url_is_decoded_for_its_id(source, doc):
    assert free_name(File(source, ""), ()) == doc


def test_a_file_url_is_decoded(library):
    path = library.write("my report.pdf", "apples")
    assert [file.source for file in list_source(path.as_uri()).files] == [str(path)]


def test_a_scan_beyond_pillows_own_limit_is_drawn(tmp_path):
    sheet = Image.new("1", (12_000, 15_000), 1)
    sheet.paste(0, (0, 7500, 6000, 15_000))
    sheet.save(tmp_path / "plan.tif", compression="packbits")
    [page] = Renderer(60).draw(str(tmp_path / "plan.tif"), [1], RenderSettings(max_pixels=80_000))
    assert (np.asarray(decode(page.image).resize((2, 2), Image.Resampling.NEAREST))[:, :, 0] > 127).tolist() == [
        [True, True],
        [False, True],
    ]


def test_a_scan_beyond_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "MAX_PIXELS", 9999)
    Image.new("L", (100, 100)).save(tmp_path / "plan.tif")
    with pytest.raises(BrokenFile, match="100 x 100 pixels, and the limit is 9,999"):
        scan.Scan(str(tmp_path / "plan.tif")).draw(1, RenderSettings())


@pytest.mark.parametrize("depth", [101, 5000, 500_000])
@pytest.mark.parametrize(
    ("name", "text"),
    [("q.jsonl", '{"question": "Why?", "answer": DEEP}'), ("q.csv", "question,evidence\nWhy?,DEEP")],
)
def test_deeply_nested_json_in_a_question_file_is_refused(tmp_path, name, text, depth):
    (tmp_path / name).write_text(text.replace("DEEP", "[" * depth + "]" * depth))
    with pytest.raises(DrpixelError, match=r"line \d, has JSON that is nested more than 100 levels"):
        read_benchmark(str(tmp_path / name))


@pytest.mark.parametrize("number", ["9" * 5000, "1e" + "9" * 30], ids=["integer", "exponent"])
def test_a_number_too_long_to_parse_is_refused(tmp_path, number):
    (tmp_path / "q.jsonl").write_text(f'{{"question": "How many?", "answer": {number}}}')
    with pytest.raises(DrpixelError, match="line 1, has a number with too many digits"):
        read_benchmark(str(tmp_path / "q.jsonl"))
