import json
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drpixel.evaluation.match import includes, matches, mentions

PAIRS = [json.loads(line) for line in Path(__file__).with_name("graded_pairs.jsonl").read_text("utf-8").splitlines()]
PIECES = [
    *"0179 .,-/^%$()[]{}*:\n<±°½²万",
    "e",
    "10^",
    " not ",
    " or ",
    " to ",
    " and ",
    "K",
    " m",
    "May ",
    "one ",
    "A",
]
TEXTS = st.text() | st.lists(st.sampled_from(PIECES), max_size=20).map("".join)


def accepted(batch: str, *, right: bool, with_question: bool) -> float:
    """The share of a batch's right or wrong answers that the grader accepts."""
    pairs = [pair for pair in PAIRS if pair["batch"].startswith(batch) and pair["right"] is right]
    return sum(matches(pair["gold"], pair["answer"], pair["question"] * with_question) for pair in pairs) / len(pairs)


@pytest.mark.parametrize(
    ("batch", "with_question", "most_wrong", "least_right"),
    [
        ("tuning", True, 0, 0.95),
        ("tuning", False, 0.02, 0.86),
        ("held-out", True, 0.01, 0.94),
        ("held-out", False, 0.05, 0.86),
        ("blind", True, 0.01, 0.9),
        ("blind", False, 0.01, 0.9),
    ],
)
def test_few_wrong_answers_and_most_right_ones_are_accepted(batch, with_question, most_wrong, least_right):
    """Guards against regressions. The rules were tuned on every batch, so an estimate needs fresh pairs."""
    assert accepted(batch, right=False, with_question=with_question) <= most_wrong
    assert accepted(batch, right=True, with_question=with_question) >= least_right


@pytest.mark.parametrize(
    ("gold", "answer", "expected"),
    [
        ("The Café", "It was a CAFE.", True),
        ("1,200", "about 1200.0 riders", True),
        ("71.1%", "71.1 percent", True),
        ("12.4 ms", "12.4", True),
        ("0.5", ".50", True),
        ("3", "three", True),
        ("GPT-4", "gpt 4", True),
        ("2019", "2018-2019", True),
        ("北京", "首都是北京。", True),
        ("No", "No, it fell.", True),
        ("41", "41 m", True),
        ("5M", "5 million", True),
        ("5", "5M", False),
        ("GPT-4o", "gpt-4o", True),
        ("GPT-4", "GPT-4o", False),
        ("3.5", "3.55", False),
        ("5", "3.5", False),
        ("3", "-3", False),
        ("-3", "3", False),
        ("200", "1,200", False),
        ("5 million", "5", False),
        ("5", "5 million", False),
        ("12.4 ms", "12.4 s", False),
        ("art", "a chart", False),
        ("C", "C++", False),
        ("A", "It is a B", False),
        ("Model A", "Model B", False),
        ("no", "There is no doubt: yes", False),
        ("$49 per month", "$49 a year", False),
        ("$49/month", "$49 annually", False),
        ("$49 per month", "$49/mo", True),
        ("$5 per user per month", "$5 per user per year", False),
        ("3 per 100", "3 per 1,000", False),
        ("4% per annum", "4% per year", True),
        ("12 cases per ward", "12 cases per hospital", False),
        ("25 bps", "0.25 percentage points", True),
        ("25 basis points", "25%", False),
        ("1.74", "HR 1.74 (95% CI 1.2 to 2.1)", True),
        ("1.2", "HR 1.74 (95% CI 1.2 to 2.1)", False),
        ("29.4", "+2.3 (from 27.1 to 29.4)", False),
        ("10-20 km/h", "10 km/h to 20 km/h", True),
        ("+2.3", "-2.3", False),
        ("ResNet50", "ResNet-50", True),
        ("ResNet-50", "ResNet5", False),
        ("Q1 2024", "first-quarter 2024", True),
        ("Q1 2024", "the first quarter of 2025", False),
        ("35 N·m", "35 N-m", True),
        ("35 Nm", "35 N", False),
        ("at least 50 mm", "a maximum of 50 mm", False),
        ("increased by 6%", "It rose 6%.", True),
        ("decreased 6%", "It rose by 6%.", False),
        ("decreased 6%", "It fell to 6%.", False),
    ],
)
def test_spelling_does_not_matter_and_meaning_does(gold, answer, expected):
    assert matches(gold, answer) is expected


def test_the_question_tells_which_of_two_numbers_is_the_answer():
    answer = "It has 12 layers and 16 heads."
    assert matches("16", answer, "How many heads are there?")
    assert not matches("12", answer, "How many heads are there?")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Labour, with the Conservatives second.", True),
        ("Labour leads the Conservatives.", True),
        ("The leading party in Wales is Labour.", True),
        ("The Conservatives lead Labour.", False),
        ("Labour trails the Conservatives.", False),
        ("Labour gained, but the Conservatives lead.", False),
    ],
)
def test_beside_a_rival_the_gold_counts_only_where_the_answer_commits_to_it(answer, expected):
    assert matches("Labour", answer, "Which party leads?") is expected


def test_a_mention_need_not_be_a_claim():
    assert mentions("Adam", "Why is SGD used, and not Adam?")
    assert mentions("7B", "We train 1, 3 and 7 billion parameters.")
    assert not mentions("Adam", "We use AdamW.")


def test_a_point_may_be_one_of_several_but_not_denied():
    assert includes("slow", "It is slow and big.")
    assert not includes("slow", "It is big, but not slow.")


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from([pair["gold"] for pair in PAIRS]), st.sampled_from(["{}", "**{}**", "Answer: {}", "{}\n"]))
def test_a_gold_matches_itself(gold, dressing):
    assert matches(gold, dressing.format(gold))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS, TEXTS, TEXTS)
def test_any_text_gets_a_verdict(gold, answer, question):
    assert matches(gold, gold)
    assert matches(gold, answer, question) in (True, False)
    assert mentions(gold, answer) in (True, False)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.sampled_from(["7", "A", "yes", "['7', 'A']"]), st.lists(st.sampled_from(PIECES), min_size=1, max_size=3))
def test_time_is_linear_in_the_length_of_the_answer(gold, pieces):
    def seconds(length):
        start = time.process_time()
        matches(gold, ("".join(pieces) * length)[:length])
        return time.process_time() - start

    assert seconds(16_000) < 24 * seconds(2_000) + 0.05  # quadratic time would be 64 times as long
