import json
import threading
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drpixel.api import open_corpus
from drpixel.config.questions import MODALITIES, QuestionSettings
from drpixel.documents.page import Region
from drpixel.evaluation.benchmarks import read_benchmark
from drpixel.questions.candidates import candidates_of, summary_of
from drpixel.questions.filters import DuplicateFilter, stands_alone, telling_prose
from drpixel.questions.job import build_questions
from drpixel.questions.question_set import QuestionSet
from drpixel.questions.sampling import quotas
from tests.questions.writer import writer
from tests.scripted import ScriptedEndpoint

BOX = (0.1, 0.1, 0.9, 0.3)


def build(papers, out, endpoint, *overrides, limit=None):
    reader = ["reader.model=w", f"reader.base_url={endpoint.url}", "reader.retries=0"]
    return build_questions(out, *open_corpus(papers.uri, overrides=[*reader, *overrides]), limit)


def test_each_fate_is_counted_as_itself_and_only_outages_are_tried_again(papers, tmp_path):
    order = ["malformed", "outage", "no facts", "dependent", "known", "unanswerable", "in prose", "twin", "twin"]
    fates, lock = {}, threading.Lock()

    def fate(code):
        with lock:
            return fates.setdefault(code, order[len(fates)] if len(fates) < len(order) else "good")

    options = ("questions.count=10", "questions.mix={table: 1, figure: 1}")
    with ScriptedEndpoint(writer(fate)) as endpoint:
        first = build(papers, tmp_path, endpoint, *options, limit=9)
        assert (first["tried"], len(first["malformed"]), len(first["outages"])) == (9, 1, 1)
        assert [row["left"] for row in first["funnel"]] == [6, 5, 4, 3, 2, 1]
        assert first["funnel"][-1]["share"] == 1 / 7 and first["questions"] == 1

        fates.update({code: "good" for code, was in fates.items() if was == "outage"})
        endpoint.requests.clear()
        second = build(papers, tmp_path, endpoint, *options, limit=9)
    assert (second["questions"], len(second["malformed"]), second["outages"]) == (2, 1, [])
    assert len(endpoint.requests) == 6 and all("response_format" in request for request in endpoint.requests)


def test_an_endpoint_that_is_down_does_not_use_up_the_corpus(papers, tmp_path):
    with ScriptedEndpoint(writer(lambda code: "outage")) as endpoint:
        report = build(
            papers, tmp_path, endpoint, "questions.count=3", "questions.mix={text: 1}", "questions.per_document=9"
        )
    assert len(report["outages"]) == report["tried"] < 20 and not (tmp_path / "train.jsonl").exists()


def test_the_count_and_the_mix_are_met_in_sets_with_no_paper_in_common(papers, tmp_path):
    with ScriptedEndpoint(writer()) as endpoint:
        options = ("questions.mix={text: 2, table: 1, figure: 1}", "questions.eval_share=0.4")
        build(papers, tmp_path, endpoint, "questions.count=4", *options)
        before = QuestionSet(tmp_path).drafts().splits
        report = build(papers, tmp_path, endpoint, "questions.count=12", *options)
    entries = QuestionSet(tmp_path).entries()
    assert Counter(entry.modality for entry in entries) == {"text": 6, "table": 3, "figure": 3}
    assert {(entry.model, entry.review) for entry in entries} == {("w", "model-labelled")}
    assert before.items() < QuestionSet(tmp_path).drafts().splits.items() and report["tried"] == 12

    train, held_out, published = (
        read_benchmark(f"{tmp_path}/{name}").questions for name in ("train.jsonl", "eval.jsonl", "drpixelbench.json")
    )
    assert train and held_out and not {one.docs for one in train} & {one.docs for one in held_out}
    assert published == held_out
    places = {(row["doc"], row["pages"][0], row["modality"]) for row in map(json.loads, papers.questions.open())}
    assert all((one.doc, one.pages[0], one.modality) in places for one in entries if one.modality != "text")


def test_slides_without_an_abstract_have_a_summary_and_leads():
    slides = {
        1: [Region("text", BOX, "Harbour plan", "title")],
        2: [Region("text", BOX, f"Quay {number} opens in March", "list-item") for number in range(4)],
        **{
            page: [Region("text", BOX, f"Dredging at berth {page} costs 4 million over three years.")]
            for page in (3, 4)
        },
    }
    assert summary_of(slides).startswith("Harbour plan Quay 0")
    assert 4 in [lead.page for lead in candidates_of(slides)]


def test_the_abstract_the_references_and_logos_are_no_leads():
    abstract, body = "We study quays. " * 20, "The quay is long. " * 20
    page = [
        Region("text", (0.2, 0.2, 0.3, 0.22), "Abstract", "section-header"),
        Region("text", (0.55, 0.2, 0.9, 0.5), body),
        Region("text", (0.1, 0.23, 0.45, 0.5), abstract.strip()),
        Region("text", (0.1, 0.52, 0.3, 0.54), "1 Results", "section-header"),
        Region("figure", (0.1, 0.1, 0.2, 0.15), "", "picture"),
    ]
    back = [Region("text", BOX, "References", "section-header"), Region("text", BOX, "A book. " * 40, "list-item")]
    assert summary_of({1: page}) == abstract.strip()
    assert [lead.text for lead in candidates_of({1: page, 2: back})] == [body]


@pytest.mark.parametrize(
    ("question", "alone"),
    [
        ("What recall does ColBERT reach on MS MARCO?", True),
        ("How much does the page table of Linux 6 hold?", True),
        ("How long is the document encoder's input in DPR?", True),
        ("Is Kestrel or 41 faster on long inputs?", True),
        ("What recall does this paper report?", False),
        ("What is the best score in Table 2?", False),
        ("What does Fig. 3 show about recall?", False),
        ("Which optimizer do the authors use?", False),
        ("What is the highest value in the table?", False),
        ("How fast is the proposed method?", False),
        ("Why is the tower 41 m tall?", False),
        ("Recall?", False),
    ],
)
def test_a_question_must_stand_alone(question, alone):
    assert stands_alone(question, "41") == alone


def test_near_duplicates_go_but_questions_about_two_things_stay():
    novelty = DuplicateFilter()
    assert novelty.admits("What recall does DPR reach on Natural Questions?", "78.4")
    assert not novelty.admits("On Natural Questions, what recall does DPR reach?", "78.4")
    assert novelty.admits("What recall does ANCE reach on Natural Questions?", "81.9")


def test_the_prose_filter_sees_the_paragraph_that_gives_the_answer_away():
    prose = [(page, "Recall of the model. " * 50) for page in range(1, 40)] + [(40, "It came to 78.4 in the end.")]
    text = telling_prose("What recall has the model?", "78.4", 3, prose)
    assert "78.4" in text and len(text) < 6100


@settings(derandomize=True)
@given(st.integers(1, 500), st.dictionaries(st.sampled_from(MODALITIES), st.floats(0.01, 9)))
def test_quotas_add_up_to_the_count(count, mix):
    found, shares = quotas(QuestionSettings(count, mix)), mix or dict.fromkeys(MODALITIES, 1)
    assert sum(found.values()) == count
    assert all(abs(found[name] - count * share / sum(shares.values())) < 1 for name, share in shares.items())
