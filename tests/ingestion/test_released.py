import gzip
import io
import json
import tarfile
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from drpixel import api
from drpixel.corpus.catalog import State
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.store import Corpus
from drpixel.errors import DrpixelError
from drpixel.index import create_indexes
from drpixel.ingestion.reindex import reindex
from drpixel.ingestion.released import importer as released
from drpixel.retrieval.search import Searcher
from drpixel.storage import filesystem
from tests.commands import drpixel_json

DIMENSION = 16
PAGES = [("2401.00001", 0), ("17", 0), ("2401.00001", 3), ("doc_ab", 0), ("2401.00001", 1), ("17", 1)]


def write_release(folder, pages, blank=(), per_shard=3):
    """`pages` has a (doc, page_idx) for each row. Rows in `blank` get no image."""
    (folder / "index/page").mkdir(parents=True)
    (folder / "corpus/pages").mkdir(parents=True)
    vectors = np.random.default_rng(0).normal(size=(len(pages), DIMENSION))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
    np.save(folder / "index/page/embeddings.npy", vectors)
    (folder / "index/page/rows.json").write_text(json.dumps([[doc, "main", 0] for doc, _ in pages]))
    images, lines = [], []
    for row, (doc, page_idx) in enumerate(pages):
        Image.new("RGB", (80, 100), (row, 0, 0)).save(png := io.BytesIO(), "PNG")
        images.append(b"" if row in blank else png.getvalue())
        member, shard = tarfile.TarInfo(f"{row}.png"), f"shard-{row // per_shard:05}.tar"
        member.size = len(images[-1])
        with tarfile.open(folder / "corpus/pages" / shard, "a", format=tarfile.USTAR_FORMAT) as tar:
            place = {"shard": f"corpus/pages/{shard}", "offset": tar.offset + tarfile.BLOCKSIZE, "size": member.size}
            tar.addfile(member, io.BytesIO(images[-1]))
        lines.append(json.dumps({"row": row, "doc_id": doc, "block_row": 0, "page_idx": page_idx, **place}))
    (folder / "corpus/pages/index.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    return SimpleNamespace(folder=folder, vectors=vectors, images=images)


@pytest.fixture
def corpus(tmp_path):
    return Corpus(tmp_path / "corpus")


def run(corpus, release, *overrides):
    return released.import_release(corpus, release.folder, released.import_settings(corpus, (), overrides))


def held(corpus):
    return {row["doc"]: row["pages"] for row in corpus.status()["contents"]}


def assert_idle(corpus, release, monkeypatch):
    version = corpus.catalog().dataset.version
    with monkeypatch.context() as patch:
        patch.setattr("ray.is_initialized", lambda: pytest.fail("nothing is new, yet Ray is asked for"))
        report = run(corpus, release)
    assert corpus.catalog().dataset.version == version
    return report


def test_each_released_vector_finds_its_own_page(corpus, tmp_path, ray_cluster, monkeypatch):
    release = write_release(tmp_path / "release", PAGES)
    (tmp_path / "standing.yaml").write_text("embedder: {model: some/other-model}")
    monkeypatch.setenv("DRPIXEL_CONFIG", str(tmp_path / "standing.yaml"))

    report = drpixel_json("import", release.folder, "--corpus", corpus.uri)

    assert report == {"added": 3, "updated": 0, "unchanged": 0, "removed": 0, "pages": 6, "failed": [], "skipped": 0}
    assert (corpus.status()["profile"], corpus.status()["embedder"]) == ("paper", "Qwen/Qwen3-VL-Embedding-8B")
    searcher = Searcher(*api.open_corpus(corpus.uri))
    searcher.encode = lambda space, query: release.vectors[int(query)].astype(np.float32)
    for row, (doc, page_idx) in enumerate(PAGES):
        [hit] = searcher.search(str(row), 1)
        assert (hit.doc, hit.page, hit.score) == (doc, page_idx + 1, pytest.approx(1, abs=0.01))
        assert searcher.page(hit.doc, hit.page).image == release.images[row]
    zoomed = Image.open(io.BytesIO(searcher.zoom("17", 2, (0, 0, 0.9, 0.9), 10_000)))
    assert zoomed.getpixel((0, 0)) == (5, 0, 0)

    (tmp_path / "empty.pdf").touch()
    assert api.ingest(tmp_path, corpus=corpus.uri, prune=True).removed == 0
    release.folder = release.folder.rename(tmp_path / "elsewhere")
    assert assert_idle(corpus, release, monkeypatch).unchanged == 3


def test_what_is_wrong_is_listed_and_comes_in_once_mended(corpus, tmp_path, ray_cluster, monkeypatch):
    monkeypatch.setattr(released, "_TASK_PAGES", 2)
    partial = [("partial", 0), ("partial", 0), ("partial", 0), ("partial", None), ("partial", 2), ("blank", 0)]
    broken = [("nan", 0), ("nan", 1), ("nan", 2), ("missing", 0), ("short", 0), ("garbled", 0)]
    release = write_release(tmp_path / "release", partial + broken, blank=(0, 5), per_shard=1)
    matrix, shards = release.folder / "index/page/embeddings.npy", sorted(release.folder.glob("corpus/pages/*.tar"))
    originals = {path: path.read_bytes() for path in (matrix, *shards)}
    np.save(matrix, release.vectors * np.where(np.arange(12) == 8, np.nan, 3)[:, None])
    shards[9].unlink()
    shards[10].write_bytes(originals[shards[10]][:600])
    shards[11].write_bytes(bytes(10_000))

    report = run(corpus, release, "embedder.model=some/other-model")

    assert held(corpus) == {"partial": 2}
    causes = [
        "1 with a repeated page",
        "1 with no image",
        "page 3 is zero or not finite",
        "00009.tar is missing",
        "00010.tar is truncated",
        "no whole PNG",
    ]
    assert all(cause in failure.reason for cause, failure in zip(causes, report.failed, strict=True))
    assert assert_idle(corpus, release, monkeypatch).failed == report.failed

    for path, data in originals.items():
        path.write_bytes(data)
    mended = run(corpus, release)

    assert (mended.added, mended.unchanged, mended.pages, len(mended.failed)) == (4, 1, 6, 2)
    [vectors] = corpus.vector_tables(corpus.catalog().state.space)
    lengths = np.linalg.norm(np.array(vectors.open().to_table()["vector"].to_pylist(), float), axis=1)
    assert lengths == pytest.approx([1] * 8, abs=0.01)
    assert corpus.images.open().count_rows() == 8


def edit_index(folder, change):
    path = folder / "corpus/pages/index.jsonl.gz"
    path.write_bytes(gzip.compress(change(gzip.decompress(path.read_bytes()))))


def cut(path):
    path.write_bytes(path.read_bytes()[:-20])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "index/page/rows.json").unlink(), "rows.json does not exist"),
        (lambda folder: cut(folder / "index/page/rows.json"), "rows.json is damaged"),
        (lambda folder: cut(folder / "index/page/embeddings.npy"), "embeddings.npy is damaged"),
        (lambda folder: cut(folder / "corpus/pages/index.jsonl.gz"), "index.jsonl.gz is damaged"),
        (lambda folder: np.save(folder / "index/page/embeddings.npy", np.ones((5, 4))), "5 rows and rows.json has 6"),
        (lambda folder: edit_index(folder, lambda text: text.replace(b"doc_ab", b"doc_cd")), "row 3 is 'doc_cd'"),
        (lambda folder: edit_index(folder, lambda text: text.partition(b"\n")[2]), "lacks row 0"),
        (lambda folder: edit_index(folder, lambda text: text + b"\n" + text), "row 0 twice"),
    ],
)
def test_damaged_index_files_are_refused_before_anything_is_written(corpus, tmp_path, damage, message):
    release = write_release(tmp_path / "release", PAGES)
    damage(release.folder)
    with pytest.raises(DrpixelError, match=message):
        run(corpus, release)
    assert not corpus.exists()


def test_a_corpus_that_was_built_another_way_is_refused(corpus, tmp_path):
    corpus.create(State("cpu", {}), create_indexes)
    with pytest.raises(DrpixelError, match="import into a new corpus"):
        run(corpus, write_release(tmp_path / "release", PAGES))


def test_a_release_is_imported_from_object_storage(tmp_path, bucket, ray_cluster, monkeypatch):
    release, corpus = write_release(tmp_path / "release", PAGES), Corpus(f"{bucket}/corpus")
    filesystem(bucket).put(str(release.folder), f"{bucket}/release", recursive=True)
    release.folder = f"{bucket}/release"

    assert run(corpus, release).pages == 6
    assert Snapshot(corpus).page_images([(doc, page_idx + 1) for doc, page_idx in PAGES]) == release.images
    assert assert_idle(corpus, release, monkeypatch).unchanged == 3


def test_pages_without_text_keep_their_image_vectors(corpus, tmp_path, ray_cluster):
    run(corpus, write_release(tmp_path / "release", PAGES))
    with pytest.raises(DrpixelError, match="no text"):
        reindex(*api.open_corpus(corpus.uri, overrides="embedder=null"))
    assert "image" in corpus.status()["channels"]
