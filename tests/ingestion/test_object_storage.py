"""Sources and corpus on S3, on several nodes, and under faults. DRPIXEL_FAULT_ROUNDS makes a soak of the last."""

import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from drpixel.errors import DrpixelError
from drpixel.models.images import decode
from drpixel.storage import filesystem
from tests.commands import DRPIXEL
from tests.library import Library, counts
from tests.pdfs import write_numbered, write_pdf

DOCUMENTS, PAGES = 6, 70  # longer than a task, so that documents span commits


def uploaded(folder, bucket):
    filesystem(bucket).put(str(folder), f"{bucket}/pdfs", recursive=True)
    return Library(f"{bucket}/pdfs", f"{bucket}/corpus")


def test_a_corpus_on_s3_follows_sources_on_s3(bucket, tmp_path, ray_cluster):
    write_pdf(tmp_path / "pdfs/a b+c/été #1.pdf", ["Lava pours from the crater."])
    library, store = uploaded(write_numbered(tmp_path / "pdfs", 3, 2), bucket), filesystem(bucket)
    encoder = "embedder.model=Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"
    assert counts(library.ingest(encoder)) == {"added": 4, "pages": 7}
    assert counts(library.ingest()) == {"unchanged": 4}
    [hit] = library.searcher().search("volcano", 1)
    assert hit.source == f"{bucket}/pdfs/a b+c/été #1.pdf"
    assert decode(library.searcher().zoom(hit.doc, 1, (0, 0, 0.2, 0.2), 10**6)).width >= 700
    store.pipe(f"{bucket}/pdfs/report0.pdf", write_pdf(tmp_path / "new.pdf", ["plums"]).read_bytes())
    store.mv(f"{bucket}/pdfs/report1.pdf", f"{bucket}/pdfs/moved.pdf")
    store.rm(f"{bucket}/pdfs/report2.pdf")
    assert counts(library.ingest(prune=True)) == {"updated": 2, "unchanged": 1, "removed": 1, "pages": 1}
    assert len(library.stored()) == 4
    with pytest.raises(DrpixelError, match="holds no PDFs"):
        Library(f"{bucket}/pdf", library.uri).ingest(prune=True)


def test_workers_on_other_nodes_share_nothing_with_the_driver_but_s3(bucket, tmp_path):
    library = uploaded(write_numbered(tmp_path / "pdfs", 4, 20), bucket)
    script = [sys.executable, Path(__file__).with_name("three_nodes.py"), library.folder, library.uri]
    alone = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    subprocess.run(script, cwd=tmp_path, env=alone, check=True, timeout=300)
    assert len(library.stored()) == 80 and len(library.docs()) == 4


def kill_a_worker():
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "MapBatches" in " ".join(process.cmdline()):
                process.kill()
                return True
    return False


def search_until(library, finished):
    """Returns the numbers of pages that documents were seen with."""
    lengths, searcher = set(), None
    while True:
        last = finished.wait(0.3)
        with suppress(DrpixelError):  # there is no corpus yet, or storage is down: an error, never half a document
            searcher = searcher or library.searcher()
            lengths |= set(Counter(hit.doc for hit in searcher.search("common", 1000)).values())
        if last:
            return lengths


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("seed", range(int(os.environ.get("DRPIXEL_FAULT_ROUNDS", 1))))
def test_after_kills_an_outage_and_a_rival_the_corpus_equals_a_clean_one(bucket, minio, tmp_path, ray_cluster, seed):
    chance = random.Random(seed)
    clean = Library(write_numbered(tmp_path / "pdfs", DOCUMENTS, PAGES), tmp_path / "clean")
    clean.ingest()
    library = uploaded(clean.folder, bucket)
    command = [*DRPIXEL, "ingest", library.folder, "--corpus", library.uri, "--set", "embedder=null"]
    command += ["--set", "ingest.commit_seconds=0.05"]
    finished = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        lengths = thread.submit(search_until, library, finished)
        try:
            driver = subprocess.Popen(command)
            wait_until(kill_a_worker)
            version = chance.randint(3, 6)
            wait_until(lambda: library.corpus.documents.open().version >= version or driver.poll() is not None)
            time.sleep(chance.uniform(0, 0.1))
            driver.kill()
            driver.wait()
            kept = {row.source: row for row in library.corpus.catalog().documents.values()}

            rivals = [subprocess.Popen(command) for _ in range(2)]
            wait_until(lambda: kill_a_worker() or None not in [rival.poll() for rival in rivals])
            time.sleep(chance.uniform(0, 1.5))
            minio.restart()
            assert {rival.wait(240) for rival in rivals} <= {0, 1, 3}
            assert library.ingest().failed == []
        finally:
            finished.set()
    assert lengths.result() == {PAGES}
    assert library.stored() == clean.stored()
    assert kept.items() <= library.corpus.catalog().documents.items()
