import numpy as np
import pytest
import pytrec_eval
from hypothesis import given, settings
from hypothesis import strategies as st

from drpixel.agent import Agent, page_tools
from drpixel.config.agent import AgentSettings
from drpixel.evaluation.episode_metrics import episode_measures, stopping
from drpixel.evaluation.question import Evidence, Question
from drpixel.evaluation.ranking_metrics import CUTOFFS, ranking_measures
from drpixel.evaluation.report.bootstrap import difference, estimate
from drpixel.evaluation.scores import Outcome, by_modality, means
from tests.scripted import ScriptedChat, Shelf, answer, search

places = st.tuples(st.sampled_from("abc"), st.integers(1, 9))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(places, min_size=1, max_size=20, unique=True), st.dictionaries(places, st.integers(1, 3), min_size=1))
def test_ranking_measures_equal_trec_eval(ranked, gold):
    names = {f"recall@{k}": f"recall_{k}" for k in CUTOFFS} | {f"hit@{k}": f"success_{k}" for k in CUTOFFS}
    names |= {"ndcg@10": "ndcg_cut_10", "mrr": "recip_rank"}
    evaluator = pytrec_eval.RelevanceEvaluator(
        {"q": {str(place): grade for place, grade in gold.items()}}, set(names.values())
    )
    theirs = evaluator.evaluate({"q": {str(place): -rank for rank, place in enumerate(ranked)}})["q"]
    ours = ranking_measures(ranked, [Evidence(*place, grade) for place, grade in gold.items()])
    assert ours == pytest.approx({name: theirs[their_name] for name, their_name in names.items()})


def test_a_gold_document_counts_once_however_many_of_its_pages_are_found():
    measures = ranking_measures([("b", 1), ("a", 4), ("a", 5)], [Evidence("a"), Evidence("c")])
    assert (measures["recall@1"], measures["recall@5"], measures["hit@5"]) == (0, 0.5, 1)
    assert measures["ndcg@10"] == pytest.approx((1 / np.log2(3)) / (1 + 1 / np.log2(3)))


@pytest.mark.parametrize(
    ("gold", "expected"),
    [
        (Evidence("a", 1), {"doc_hit": 1, "page_hit": 1, "accuracy_given_page": 0.5, "accuracy_gold_earlier": 0.5}),
        (Evidence("b", 1), {"doc_hit": 1, "page_hit": 1, "accuracy_given_page": 0.5, "accuracy_gold_last": 0.5}),
        (Evidence("a", 2), {"doc_hit": 1, "page_hit": 0}),
        (Evidence("a1", 1), {"doc_hit": 0, "page_hit": 0}),
        (Evidence("a"), {"doc_hit": 1}),
    ],
)
def test_the_measures_of_an_episode(gold, expected):
    shelf, options = Shelf({"a": ["otters", "beavers"], "b": ["herons"]}), AgentSettings(max_searches=3)
    model = ScriptedChat([search("otters"), search(" OTTERS"), search("herons"), answer("Grey [P2_0]")])
    episode = Agent(model, shelf, page_tools(shelf, options), options).run("Which?")
    measures = episode_measures(episode, [gold], 0.5, 3)
    assert {name: value for name, (value, _) in measures.items() if "hit" in name or "accuracy_" in name} == expected
    assert [measures[name] for name in ("searches", "repeated_queries", "budget_exhausted")] == [(3, 1), (1, 3), (1, 1)]
    last = episode.steps[-1].usage
    assert measures["context_tokens"][0] == last.input_tokens + last.output_tokens < measures["input_tokens"][0]


def test_stopping_is_a_share_of_those_still_searching():
    assert stopping([0, 1, 1, 3, 3, 4]) == {1: 0.4, 2: 0, 3: 2 / 3, 4: 1}


def outcomes(scores, modality=""):
    return [
        Outcome("", Question(str(id), "Q", modality=modality), "", "", {"accuracy": (float(score), 1)})
        for id, score in enumerate(scores)
    ]


def test_visual_is_tables_figures_and_equations_together():
    groups = by_modality([*outcomes([1], "equation"), *outcomes([0, 0], "text"), *outcomes([0, 1, 1], "table")])
    assert [(name, means(some)["accuracy"]) for name, some in groups.items()] == [
        ("text", 0),
        ("table", 2 / 3),
        ("equation", 1),
        ("visual", 0.75),
    ]


def test_an_interval_matches_the_normal_one_and_more_seeds_do_not_narrow_it():
    one = estimate(outcomes([1] * 120 + [0] * 280), "accuracy")
    margin = 1.96 * np.sqrt(0.3 * 0.7 / 400)
    assert (one.value, one.low, one.high) == pytest.approx((0.3, 0.3 - margin, 0.3 + margin), abs=0.005)
    assert estimate(outcomes([1] * 120 + [0] * 280) * 3, "accuracy") == one


def test_a_paired_difference_sees_a_small_steady_gain_and_only_shared_questions():
    better, worse = outcomes([1] * 110 + [0] * 90 + [1] * 50), outcomes([1] * 100 + [0] * 100)
    gain = difference(better, worse, "accuracy")
    assert (gain.questions, gain.value) == (200, pytest.approx(0.05))
    assert 0 < gain.low < 0.05 < gain.high < 0.1
    assert difference(better, [], "accuracy") is None
