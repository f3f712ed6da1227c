import json

import pytest

from drpixel.evaluation.airqa_checks import passes, validate
from drpixel.evaluation.grading import cases_for, grade
from drpixel.evaluation.judge import Case, Judge
from drpixel.evaluation.question import Question
from drpixel.models.chat import ChatError
from tests.scripted import ScriptedChat

DOWN = ChatError("The endpoint is down.")
CASE = Case("How many?", "12", "A dozen")


def vote(verdict):
    return json.dumps({"reason": "It is not incorrect.", "verdict": verdict})


@pytest.mark.parametrize(
    ("replies", "score"),
    [
        ([vote("correct"), vote("incorrect"), vote("correct")], 1),
        ([vote("correct"), vote("incorrect"), vote("incorrect")], 0),
        ([vote("correct"), DOWN, vote("incorrect")], 0),
        ([DOWN, "I cannot say.", vote("correct")], 1),
        ([DOWN, "Correct answers are rare", ""], None),
        (["CORRECT", f"```json\n{vote('Correct')}\n```", "Incorrect."], 1),
        (["<think>correct</think>Verdict: **incorrect**"] * 3, 0),
    ],
)
def test_a_strict_majority_of_the_votes_that_came_back_decides(replies, score):
    verdict = Judge(ScriptedChat(replies), "Grade.")(CASE)
    assert verdict.score == score
    assert bool(verdict.error) == (score is None)


@pytest.mark.parametrize(("grading", "score"), [("halves", 0.5), ("strict", 0)])
def test_a_partial_answer_is_worth_what_its_benchmark_says(grading, score):
    judge = Judge(ScriptedChat([vote("correct"), vote("partial"), vote("partial")]), "Grade.")
    assert judge(Case("Q", "A and B", "A", grading)).score == score


def test_a_rubric_can_place_the_parts_and_an_answer_stays_text():
    model = ScriptedChat([vote("correct")])
    Judge(model, "{answer} | {reference} | {x}", votes=1)(Case("Q", "gold", "{reference}"))
    assert model.requests[0][0].text.startswith("{reference} | gold | {x}")


def test_an_empty_answer_is_wrong_without_a_call_and_no_gold_is_no_grade():
    assert grade(Question("1", "Q", "A"), " ", pytest.fail) == 0
    assert grade(Question("1", "Q", "NOT FOUND"), "", pytest.fail) == 1
    assert grade(Question("1", "Q"), "A", pytest.fail) is None


def check(name, **options):
    return {"eval_func": f"eval_{name}", "eval_kwargs": options}


@pytest.mark.parametrize(
    ("rule", "right", "wrong"),
    [
        (check("string_exact_match", gold="BERT"), '"BERT"', "bert"),
        (check("string_exact_match", gold="T5 base", lowercase=True, ignore_blank=True), "t5base", "t5"),
        (
            check("string_fuzzy_match", gold="Compassion Fade", fuzz_method="partial_ratio"),
            "Compassion Fade bias",
            "Fading",
        ),
        (check("int_exact_match", gold=0), "0", "0.4"),
        (check("float_exact_match", gold=17.5, ndigits=1), "17.54", "17.56"),
        (check("float_exact_match", gold=100, tolerance=0.01), "100.5", "102"),
        (check("bool_exact_match", gold=False), "No", "maybe"),
        (check("structured_object_exact_match", gold=["a", 2]), "['a', 2]", "[2, 'a']"),
        (
            check("structured_object_exact_match", gold=["a", "B"], ignore_order=True, lowercase=True),
            '["b", "A"]',
            "['a', 'a']",
        ),
        (check("structured_object_exact_match", gold={"k": [1.0]}), "```python\n{'k': (1,)}\n```", "{'j': [1]}"),
        (check("element_included", gold=["T5", "PICARD"]), "PICARD", "T"),
        (check("element_list_included", gold=["a", "b"]), "['b']", "[]"),
        (check("element_list_overlap", gold=["a", "b"], count=2), "['b', 'c', 'a']", "['a', 'a']"),
        (check("int_exact_match", gold=2), "2", "__import__('math').floor(2.5)"),
    ],
)
def test_airqa_checks(rule, right, wrong):
    validate(rule)
    assert passes(rule, right, pytest.fail)
    assert not passes(rule, wrong, pytest.fail)


def test_all_of_needs_every_part_and_a_failed_judge_is_no_verdict():
    rule = check(
        "conjunction",
        eval_func_list=["eval_partial_scoring_points_with_llm", "eval_int_exact_match"],
        eval_kwargs_list=[{"scoring_points": ["slow", "dear", "big"], "count": 2}, {"gold": 3}],
    )
    question = Question("1", "Q", check=rule)
    [case] = cases_for(question, "['sluggish and costly', 3]")
    assert case.answer == "sluggish and costly"
    assert "at least 2" in case.reference
    assert [grade(question, "['x', 3]", lambda case, score=score: score) for score in (1, 0, None)] == [1, 0, None]
    assert grade(question, "['x', 4]", lambda case: 1) == grade(question, "['x']", lambda case: 1) == 0
    assert [grade(question, f"['{text}', 3]", None) for text in ("slow and big", "slow")] == [1, 0]


def test_an_unknown_check_is_found_before_any_answer():
    nested = check(
        "conjunction", eval_func_list=["eval_int_exact_match", "eval_magic"], eval_kwargs_list=[{"gold": 1}, {}]
    )
    for rule in (nested, check("element_included"), None):
        with pytest.raises(ValueError, match=r"eval_magic|incomplete"):
            validate(rule)
