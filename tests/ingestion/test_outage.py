import os
import threading

import pytest

from drpixel.storage import filesystem
from tests.library import Library, counts
from tests.pdfs import write_numbered


@pytest.mark.skipif("DRPIXEL_FAULT_ROUNDS" not in os.environ, reason="it takes minutes; set DRPIXEL_FAULT_ROUNDS")
def test_an_ingest_rides_out_two_minutes_without_s3(bucket, minio, tmp_path, ray_cluster):
    library = Library(f"{bucket}/pdfs", f"{bucket}/corpus")
    filesystem(bucket).put(str(write_numbered(tmp_path, 30, 10)), library.folder, recursive=True)
    recovery = threading.Timer(120, minio.__enter__)

    def stop_the_store(done, total):
        if done and recovery.ident is None:
            minio.__exit__()
            recovery.start()

    try:
        report = library.ingest("ingest.commit_seconds=0.05", on_progress=stop_the_store)
    finally:
        recovery.join()
    assert counts(report) == {"added": 30, "pages": 300} and len(library.stored()) == 300
