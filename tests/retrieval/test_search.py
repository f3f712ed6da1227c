from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import pymupdf
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import drpixel
from drpixel.config.corpus import EmbedderSettings
from drpixel.corpus.records import VectorSpace
from drpixel.corpus.tables import vector_rows
from drpixel.errors import NotFound, UsageError
from drpixel.index import create_indexes
from drpixel.index.query import Ranking
from drpixel.models.encoders import Encoder
from drpixel.models.images import decode
from drpixel.retrieval.fusion import fuse
from drpixel.retrieval.hits import Filter
from tests.library import Library
from tests.pdfs import write_numbered, write_pdf
from tests.without_ray import library_without_ray

library = pytest.fixture(library_without_ray)

ODD_NAME = "o'neil\" OR 1=1 --"


@pytest.fixture(scope="module")
def shelf(tmp_path_factory, ray_cluster):
    folder = tmp_path_factory.mktemp("shelf")
    library = Library(write_numbered(folder / "pdfs", 3, 50), folder / "corpus")
    library.write(f"{ODD_NAME}.pdf", "Lava pours from the crater.", "The striker scored.", "", "One common word.")
    drpixel.ingest(library.folder, corpus=library.uri)

    def describe(catalog):
        for number, (date, category) in enumerate([("2023-12-31", "cs.IR"), ("2024-05-02", "cs.CL"), ("", "csx")]):
            source = str(library.folder / f"report{number}.pdf")
            facts = {
                "date": date,
                "categories": (category,),
                "authors": (f"Team {number} (east)",),
                "title": f"T{number}%",
            }
            catalog.documents[source] = replace(catalog.documents[source], **facts)

    library.corpus.update(describe)
    return library


@pytest.fixture(scope="module")
def searcher(shelf):
    return shelf.searcher()


def test_pages_are_found_by_their_words_and_by_their_meaning(shelf):
    assert shelf.found("strikers", 1) == shelf.found("football goal", 1) == [(ODD_NAME, 2)]
    assert shelf.found("football goal", overrides="embedder=null") == []


@pytest.mark.parametrize("overrides", [None, "search.text=0", "search.keywords=0"])
def test_a_filter_by_document_still_returns_k_hits(shelf, overrides):
    hits = shelf.found("common page number", 4, doc=ODD_NAME, overrides=overrides)
    assert hits[0] == (ODD_NAME, 4) and sorted(hits) == [(ODD_NAME, page) for page in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("within", "docs"),
    [
        (Filter(categories=("cs",)), "01"),
        (Filter(categories=("cs.ir", "csx")), "02"),
        (Filter(author="team 1 ("), "1"),
        (Filter(title="t2%"), "2"),
        (Filter(since="2024"), "1"),
        (Filter(until="2024-05"), "01"),
        (Filter(author="' OR true --"), ""),
    ],
)
def test_descriptions_filter_the_search(searcher, within, docs):
    assert {hit.doc for hit in searcher.search("common", 200, within=within)} == {f"report{doc}" for doc in docs}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(st.characters() | st.sampled_from("\"'\\():*+-~^%\0\ud800"), max_size=30))
@example('" AND (text:* OR')
@example("[SEP] " * 1500)
def test_any_query_text_is_safe(searcher, noise):
    hits = searcher.search(f"crater {noise} crater", 3)
    assert (ODD_NAME, 1) in [(hit.doc, hit.page) for hit in hits] and np.isfinite([hit.score for hit in hits]).all()
    assert len(searcher.search(noise, 3)) <= 3


def test_wrong_requests_say_what_is_wrong(searcher):
    for attempt, error, message in [
        (lambda: searcher.search("x", 0), UsageError, "k must be"),
        (lambda: searcher.search("x" * 10_001, 1), UsageError, "limit is 10000"),
        (lambda: searcher.search("x", 1, image=b"png"), UsageError, "no image vectors"),
        (lambda: searcher.search("x", 1, within=Filter(since="May")), UsageError, "not a date"),
        (lambda: searcher.search("x", 1, within=Filter(docs=("reprot1",))), NotFound, "did you mean 'report1'"),
        (lambda: searcher.page("report1", 51), NotFound, "it has 50"),
        (lambda: searcher.page("report1", 0), NotFound, "no page 0"),
        (lambda: searcher.zoom("report1", 1, (0.5, 0, 0.2, 1), 10**6), UsageError, "A region is"),
    ]:
        with pytest.raises(error, match=message):
            attempt()


def test_the_detail_decides_between_the_pages_of_the_document_that_a_question_names(library):
    pages = [
        "Quokka ranking. We use Quokka ranking, and Quokka ranking beats plain ranking.",
        "We use a learning rate of 3.",
    ]
    write_pdf(library.folder / "named.pdf", pages, title="Quokka ranking")
    write_pdf(library.folder / "other.pdf", ["The learning rate is 5.", "We use no Quokka."], title="Wombat parsing")
    library.ingest()
    question = "What learning rate does Quokka ranking use?"
    assert library.found(question, 1, overrides="search.reread=false") == [("named", 1)]
    assert library.found(question, 1) == [("named", 2)]


def test_threads_share_a_searcher(searcher):
    read = lambda page: searcher.page("report2", searcher.search(f"report2x {page}", 1)[0].page).text  # noqa: E731
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(read, range(10, 40))) == [read(page) for page in range(10, 40)]


def test_zoom_draws_from_the_source_while_that_is_unchanged_and_else_from_the_stored_page(library):
    library.write("a.pdf", "apples")
    library.ingest()
    searcher, box = library.searcher(), (0, 0, 0.4, 0.4)
    assert decode(searcher.zoom("a", 1, box, 10**7)).width == pytest.approx(1400, abs=1)
    library.write("a.pdf", "pears")
    assert decode(searcher.zoom("a", 1, box, 10**7)).width == 350
    library.ingest()
    assert searcher.page("a", 1).text == "pears"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.dictionaries(st.integers(0, 9), st.floats(0, 1)))
def test_no_opinion_of_a_weaker_channel_overturns_a_clear_lead(weak):
    strong = Ranking({0: 10, 1: 4, 2: 3}, weight=1, floor=0)
    assert fuse([strong, Ranking(weak, weight=0.5, floor=0)]).pages[0][0] == 0


class Colours:
    """An encoder that does retrieve: a word is near the pages that have much of its colour."""

    takes_images, special_tokens = True, ()

    def encode(self, inputs, *, query):
        if query:
            return np.array([["red" in text, "blue" in text, 0.1] for text in inputs], np.float32)
        pixels = [np.asarray(image, np.float32).mean((0, 1)) for image in inputs]
        return np.array([[r - g, b - g, 1] for r, g, b in pixels], np.float32)


@pytest.mark.parametrize("reread", [True, False])
def test_a_page_that_only_its_picture_finds_outranks_a_weak_keyword_hit(library, monkeypatch, reread):
    path = library.write("a.pdf", "A square meal is served daily.", "", "The lighthouse is tall.", "")
    with pymupdf.open(path) as pdf:
        pdf[1].draw_rect((50, 50, 250, 250), fill=(1, 0, 0))
        pdf[3].draw_rect((50, 50, 250, 250), fill=(0, 0, 1))
        pdf.saveIncr()
    library.ingest("render.ocr=false")
    embedder, corpus = EmbedderSettings("colours"), library.corpus
    encoder, pages = Encoder(Colours(), embedder), [row[3] for row in library.stored()]
    space = VectorSpace("colours", asdict(embedder), 3, ["image"], [], {"image": 1.0})
    corpus.create_space(space, create_indexes)
    serial = library.searcher().snapshot().document("a").serial
    rows = vector_rows(serial + np.arange(1, 5), [serial] * 4, encoder.images(list(map(decode, pages))))
    corpus.vectors(space, "image").add([rows])
    corpus.update(lambda catalog: setattr(catalog.state, "space", space))
    searcher = library.searcher(f"search.reread={reread}")
    monkeypatch.setattr(searcher, "encoder", lambda space: encoder)
    assert [hit.page for hit in searcher.search("big red square", 2)] == [2, 1]
    assert searcher.search("tall lighthouse", 1)[0].page == 3
