"""An imported corpus is guarded as any other is."""

import numpy as np
import pytest

import drpixel
from drpixel.errors import DrpixelError
from drpixel.ingestion.released.importer import import_release, import_settings
from tests.ingestion.test_released import PAGES, write_release
from tests.library import counts
from tests.without_ray import library_without_ray, map_here

library = pytest.fixture(library_without_ray)


class Weights:
    """An encoder's backend that gives a page of the release, whose red is its row, the vector in that row."""

    takes_images, special_tokens = True, ()

    def __init__(self, vectors):
        self.vectors = vectors.astype(np.float32)

    def encode(self, inputs, *, query):
        return self.vectors[[int(item[0] == "1") if query else item.getpixel((0, 0))[0] for item in inputs]]


@pytest.fixture
def release(library, tmp_path):
    release = write_release(tmp_path / "release", PAGES)
    release.run = lambda **options: import_release(
        library.corpus, release.folder, import_settings(library.corpus), **options
    )
    release.run()
    return release


def test_other_weights_under_the_encoders_name_are_refused(library, release, monkeypatch):
    monkeypatch.setattr("drpixel.models.encoders._backend", lambda *_: Weights(release.vectors))
    assert library.found("1", 1) == [("17", 1)]

    monkeypatch.setattr("drpixel.models.encoders._backend", lambda *_: Weights(release.vectors[:, ::-1]))
    monkeypatch.setattr("drpixel.index.vector_spaces._query_encoders", {})
    monkeypatch.setattr("drpixel.index.imported_vectors.resumable_map", map_here)
    monkeypatch.setattr("drpixel.index.imported_vectors.capacity", lambda: (1, 0))
    library.write("new.pdf", "apples")
    for attempt in (lambda: library.found("1"), library.ingest):
        with pytest.raises(DrpixelError, match="do not give the vectors that were imported"):
            attempt()


def test_a_removed_document_stays_out_of_an_import_until_it_is_restored(library, release):
    drpixel.remove("17", corpus=library.uri)
    assert counts(release.run()) == {"unchanged": 2, "skipped": 1}
    assert counts(release.run(restore=True)) == {"unchanged": 2, "added": 1, "pages": 2}
