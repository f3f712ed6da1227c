import json
import statistics
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from drpixel.cli import app
from drpixel.config.training import WeightSettings
from drpixel.errors import DrpixelError
from drpixel.training.credit.weights import Credit, Weight, weigh, weigh_pool
from drpixel.training.example import Turn
from drpixel.training.jsonl import ExampleFile
from tests.training.lessons import lesson

WORKED = [(3.0, 0.5, 9), (-1.0, 0.2, 8), (0.5, -0.3, 5), (0.5, 0.1, 1), (2.0, 0.0, 2)]
STEPS = [Credit(*row) for row in WORKED]

numbers = st.integers(-6, 6).map(lambda number: number / 2)  # few values, so that ties are common
pools = st.lists(st.builds(Credit, numbers, numbers, numbers) | st.builds(Credit, numbers), min_size=1, max_size=12)
seeded = settings(derandomize=True, deadline=None)


def pairs(weights):
    return [(step.search, pytest.approx(step.reasoning)) for step in weights.steps]


@pytest.mark.parametrize(
    ("arm", "steps", "answer"),
    [
        ("full", [(2, 2), (0, 0), (1, 4 / 3), (1, 0), (1.5, 0)], 1.5),
        ("ranked", [(2, 2), (0, 4 / 3), (1, 0), (1, 2 / 3), (1.5, 0)], 1.5),
        ("answer", [(1, 1)] * 5, 1.5),
        ("uniform", [(1, 1)] * 5, 1),
    ],
)
def test_the_worked_example_in_each_arm(arm, steps, answer):
    [weights] = weigh([STEPS], ["q"], WeightSettings(arm))
    assert (pairs(weights), weights.answer) == (steps, answer)


def test_the_median_of_an_even_count_is_the_mean_of_the_middle_two():
    weights = weigh_pool([Credit(1, 1, 1), Credit(1, 2, 2), Credit(1, -1, 3), Credit(1, 0, 4)])
    assert [weight.reasoning for weight in weights] == [0, 0, 1.5, 1.5]


def test_a_search_without_reasoning_has_its_own_weight_and_no_say_in_the_medians():
    assert weigh_pool([Credit(2), Credit(1, 1, -5)]) == [Weight(2, 0), Weight(1, 2)]


def test_pools_span_the_set_unless_a_variant_narrows_them():
    trajectories, questions = [[Credit(1)], [Credit(2)], [Credit(3)], [Credit(4)]], "aabb"
    found = {
        pool: [one.steps[0].search for one in weigh(trajectories, questions, WeightSettings(pool=pool))]
        for pool in ("all", "question", "trajectory")
    }
    assert found == {"all": [0.5, 1, 1.5, 2], "question": [1, 2, 1, 2], "trajectory": [2, 2, 2, 2]}


@seeded
@given(pools, st.randoms())
def test_weights_follow_the_order_of_credits_and_nothing_else(steps, random):
    weights = dict(zip(steps, weigh_pool(steps), strict=True))
    shuffled = random.sample(steps, len(steps))
    assert weigh_pool(shuffled) == [weights[step] for step in shuffled]
    assert weigh_pool([replace(step, search=step.search**3) for step in steps]) == weigh_pool(steps)
    for step, weight in weights.items():
        assert (weight.search > 0) == (step.search > 0) and 0 <= weight.reasoning <= 2 and weight.search <= 2
        assert not weight.reasoning or (weight.search and step.gain is not None)
        assert all(weight.search >= weights[other].search for other in steps if step.search >= other.search)


@seeded
@given(st.lists(pools, min_size=1, max_size=4))
def test_the_rescaling_variants_reach_their_totals(trajectories):
    def spans(rescale):
        weighed = weigh(trajectories, range(len(trajectories)), WeightSettings(rescale=rescale))
        for one, credits in zip(weighed, trajectories, strict=True):
            thoughts = [
                step.reasoning for step, credit in zip(one.steps, credits, strict=True) if credit.gain is not None
            ]
            yield [step.search for step in one.steps] + thoughts, one.answer

    if any(step.search > 0 for steps in trajectories for step in steps):
        assert statistics.fmean(weight for steps, _ in spans("mean") for weight in steps) == pytest.approx(1)
    totals = [sum(steps) + answer for steps, answer in spans("trajectory")]
    assert totals == pytest.approx([totals[0]] * len(totals))


def test_the_command_turns_the_released_credit_file_into_the_released_training_file(tmp_path):
    example = lesson(tmp_path, ["<script>x</script> <image>", "b", "c", "d", "e"], credits=WORKED)
    stumble = (Turn("assistant", "<think>Hm.</think>"), Turn("user", "Act."))
    example = replace(example, messages=(*example.messages[:4], *stumble, *example.messages[4:]), id="one")
    ExampleFile(f"{tmp_path}/credit.jsonl").write([example])
    (tmp_path / "credit.jsonl").write_bytes(b"\xef\xbb\xbf" + (tmp_path / "credit.jsonl").read_bytes() + b"\r\n\r\n")

    arguments = [
        "weights",
        f"{tmp_path}/credit.jsonl",
        "--out",
        f"{tmp_path}/train.jsonl",
        "--html",
        f"{tmp_path}/a.html",
    ]
    done = CliRunner().invoke(app, arguments)

    assert "reasoning           60.0% masked (3 of 5)" in done.stdout and "20.0% masked (1 of 5)" in done.stdout
    record = json.loads((tmp_path / "train.jsonl").read_text())
    assert set(record) == {"messages", "images"} and record["images"] == list(example.images)
    said = [turn for turn in record["messages"] if turn["role"] == "assistant"]
    assert [turn["loss_scale"] for turn in said] == pytest.approx([2, 2, 0, 0, 0, 4 / 3, 1, 0, 1, 0, 1.5, 1.5])
    assert said[0]["content"].endswith("</think>") and said[-1]["content"] == example.messages[-1].content
    assert "".join(turn["content"] for turn in record["messages"]) == "".join(turn.content for turn in example.messages)
    assert {tuple(turn) for turn in record["messages"]} == {("role", "content"), ("role", "content", "loss_scale")}
    page = (tmp_path / "a.html").read_text()
    assert "<script>" not in page and page.count("<img") == 10 and "<b>1.33</b>" in page


def test_images_are_found_from_a_training_file_in_another_folder(tmp_path):
    ExampleFile(f"{tmp_path}/credit.jsonl").write([lesson(tmp_path, ["a"])])
    CliRunner().invoke(app, ["weights", str(tmp_path), "--out", f"{tmp_path}/other/t.jsonl", "--arm", "uniform"])
    moved = ExampleFile(f"{tmp_path}/other/t.jsonl")
    assert moved.resolve(moved.read()[1].images[0]) == f"{tmp_path}/a-0-0.png"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no trajectories"),
        ("{oops", "line 1, is not JSON"),
        ('\n{"images": []}', "line 2, is not a trajectory .messages"),
        ('{"messages": [{"role": "user", "content": "?"}]}', "end with the assistant"),
        ('{"messages": [{"role": "assistant", "content": "", "cf_query": NaN}]}', "cf_query.*finite"),
        (None, "line 1, has a search that lacks cf_query"),
    ],
)
def test_a_bad_file_is_named_by_line_and_replaces_nothing(tmp_path, text, message):
    file = tmp_path / "credit.jsonl"
    ExampleFile(str(file)).write([lesson(tmp_path, ["a"])]) if text is None else file.write_text(text)
    (tmp_path / "train.jsonl").write_text("earlier")
    with pytest.raises(DrpixelError, match=message):
        CliRunner().invoke(app, ["weights", str(file), "--out", str(tmp_path)], catch_exceptions=False)
    assert (tmp_path / "train.jsonl").read_text() == "earlier"
