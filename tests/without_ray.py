"""A library whose ingests run in this process, for tests of what is stored and not of how work is spread."""

from contextlib import nullcontext

from tests.library import Library


def map_here(items, stages, *, commit, wave_seconds=0, on_result=lambda result: None):
    results = list(items)
    for stage in stages:
        results = list(map(stage.start(), results))
    for result in results:
        on_result(result)
    commit(results)


def library_without_ray(tmp_path, monkeypatch):
    monkeypatch.setattr("drpixel.ingestion.pipeline.resumable_map", map_here)
    monkeypatch.setattr("drpixel.ingestion.pipeline.cluster", nullcontext)
    monkeypatch.setattr("drpixel.ingestion.ingest.cluster", nullcontext)
    monkeypatch.setattr("drpixel.ingestion.ingest.capacity", lambda: (1, 0))
    monkeypatch.setattr("drpixel.runtime.cluster.has_gpu", lambda: False)
    return Library(tmp_path / "library/pdfs", tmp_path / "library/corpus")
