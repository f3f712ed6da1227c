import base64
import io
import shutil

import numpy as np
import pymupdf
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import drpixel
from drpixel.api import open_corpus
from drpixel.corpus.snapshot import Snapshot
from drpixel.evaluation.benchmarks import read_benchmark
from drpixel.index.chunks import build_units, chunks
from drpixel.index.regions import regions_of
from drpixel.ingestion.remove import remove
from drpixel.retrieval.baselines import Baselines, FigureCrops, NotBuilt
from drpixel.retrieval.hits import Filter
from drpixel.service.backend import LocalBackend
from drpixel.service.http_errors import HANDLERS
from drpixel.service.paper_search_api import router
from tests.commands import in_process_json


def baselines_of(library, *overrides):
    return Baselines(library.searcher(*overrides), open_corpus(library.uri, overrides=overrides)[1])


def regions(library, doc, page):
    return regions_of(library.corpus, Snapshot(library.corpus).document(doc).serial)[page]


@settings(derandomize=True, deadline=None)
@given(st.text("ab \n|", max_size=300), st.integers(1, 20))
def test_chunks_keep_every_word_in_order_and_within_the_limit(text, limit):
    pieces = [piece.split() for piece in chunks(text, limit)]
    assert [word for piece in pieces for word in piece] == text.split()
    assert len(pieces) == -(-len(text.split()) // limit)
    assert all(0 < len(piece) <= limit for piece in pieces)


def test_text_without_spaces_is_cut_too():
    assert chunks("漢" * 600, 256) == ["漢" * 200] * 3


def test_tables_and_figures_are_found_where_the_questions_say(papers):
    baselines = baselines_of(papers)
    for question in read_benchmark(str(papers.questions)).questions:
        [gold] = question.evidence
        assert question.modality in {region.kind for region in regions(papers, gold.doc, gold.page)}
        kind = "figure" if question.modality == "figure" else "text"
        hits = [hit for hit in baselines.search(kind, question.question, 5) if gold.covers(hit.doc, hit.page)]
        assert hits, question
        if question.modality == "table":
            assert any(question.answer in hit.text and " | " in hit.text for hit in hits)
        if question.modality == "figure":
            assert hits[0].text.startswith("Figure")
            crop = Image.open(io.BytesIO(FigureCrops(papers.searcher()).zoom(gold.doc, gold.page, hits[0].box, 10**7)))
            assert np.ptp(np.asarray(crop.convert("RGB")), axis=2).max() > 60  # the chart's colours
            assert crop.height < 0.6 * Image.open(io.BytesIO(papers.searcher().page(gold.doc, 1).image)).height


def test_a_search_keeps_to_the_documents_given(papers):
    doc = next(iter(papers.docs()))
    assert {
        hit.doc for hit in baselines_of(papers).search("text", "results table figure", 50, within=Filter((doc,)))
    } == {doc}


def test_the_papers_protocol_serves_text_and_figures(papers):
    def client(*overrides):
        app = FastAPI(exception_handlers=HANDLERS)
        app.include_router(router)
        app.state.backend = LocalBackend(*open_corpus(papers.uri, overrides=overrides))
        return TestClient(app)

    http = client()
    assert http.get("/health").json()["paradigms"] == ["page", "text", "figure"]
    question = next(one for one in read_benchmark(str(papers.questions)).questions if one.modality == "figure")
    chunk, figure = (
        http.post("/search", json={"paradigm": paradigm, "query": question.question, "k": 1}).json()["hits"][0]
        for paradigm in ("text", "figure")
    )
    assert chunk.keys() == {"doc", "corpus", "score", "page_idx", "chunk_idx", "text"}
    assert chunk["doc"] == figure["doc"]
    assert question.evidence[0].covers(figure["doc"], figure["page_idx"] + 1)
    assert Image.open(io.BytesIO(base64.b64decode(figure["image_b64"]))).format == "PNG"

    unbuilt = client("baselines.chunk_words=99")
    assert unbuilt.get("/health").json()["paradigms"] == ["page", "figure"]
    refusal = unbuilt.post("/search", json={"paradigm": "text", "query": "x"})
    assert (refusal.status_code, "drpixel baselines" in refusal.json()["error"]) == (400, True)


def test_chunks_follow_edits_and_removals(library):
    for name, text in {"a": "Otters hold hands.", "b": "Herons stand still.", "c": "Otters eat clams."}.items():
        library.write(f"{name}.pdf", text)
    library.write("blank.pdf", " ")
    library.ingest()
    baselines = baselines_of(library)
    with pytest.raises(NotBuilt, match="drpixel baselines"):
        baselines.search("text", "otters", 5)
    assert in_process_json("baselines", "--corpus", library.uri) == {"chunks": 3, "figures": 0}
    assert baselines.kinds() == ["text", "figure"]
    assert baselines.search("figure", "otters", 5) == []

    remove(library.corpus, ["c"])
    (library.folder / "c.pdf").unlink()
    assert [hit.text for hit in baselines.search("text", "otters", 5)] == ["Otters hold hands."]
    library.write("a.pdf", "Nothing.", "Otters sleep afloat.")
    library.ingest()
    with pytest.raises(NotBuilt, match="lacks 1 "):
        baselines.search("text", "otters", 5)
    build_units(*open_corpus(library.uri))
    assert [(hit.doc, hit.page, hit.index, hit.text) for hit in baselines.search("text", "otters", 5)] == [
        ("a", 2, 1, "Otters sleep afloat.")
    ]
    assert not any("hands" in str(table.open().to_table().to_pylist()) for table in library.corpus.derived_tables())


def test_scans_turned_pages_and_lost_sources_are_analysed_and_found_by_meaning(library):
    source = library.write("turned.pdf", "The physician prescribed antibiotics.")
    with pymupdf.open(source) as pdf:
        pdf[0].set_rotation(90)
        pdf.saveIncr()
    with pymupdf.open(library.write("scan.pdf", "Lava poured from the crater.")) as pdf:
        pdf[0].get_pixmap(dpi=100).save(library.folder / "scan.png")
    (library.folder / "scan.pdf").unlink()
    library.write("lost/lost.pdf", "The striker scored two goals.")
    drpixel.ingest(library.folder, corpus=library.uri)
    shutil.rmtree(library.folder / "lost")
    build_units(*open_corpus(library.uri), kinds=["text"])
    baselines = baselines_of(library)
    for query, doc, word in [
        ("medicine", "turned", "physician"),
        ("volcano", "scan", "Lava"),
        ("football", "lost", "goals"),
    ]:
        [hit] = baselines.search("text", query, 1)
        assert hit.doc == doc
        assert word in hit.text
    own = ["baselines.text_embedder.embeds=text", "search.keywords=0"]
    build_units(*open_corpus(library.uri, overrides=own), kinds=["text"])
    assert baselines_of(library, *own).search("text", "volcano", 1)[0].doc == "scan"
    [(left, top, right, bottom)] = [region.box for region in regions(library, "turned", 1)]
    assert left > 0.7
    assert bottom - top > right - left
