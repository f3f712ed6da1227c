from dataclasses import replace
from itertools import groupby

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from drpixel.config.training import TrainSettings
from drpixel.models.chat.template import ChatTemplate
from drpixel.models.loading import model_folder
from drpixel.training.credit.training_file import Weighed
from drpixel.training.credit.weights import Weight, Weights
from drpixel.training.example import Example, Turn
from drpixel.training.jsonl import ExampleFile
from drpixel.training.sft import loss
from drpixel.training.sft.gradients import backward, balanced, batches
from drpixel.training.student import Student
from drpixel.training.token_sequences import Unusable, load_pictures, weighted
from tests.training.lessons import lesson, settings_for, training_file
from tests.training.plain import model_inputs

SPECIAL = "<image> <|image_pad|> <|im_end|> <end_of_utterance> <|vision_start|>"


@pytest.fixture(scope="module", params=["Qwen3-VL", "Qwen3.5", "HuggingFaceTB/SmolVLM-256M-Instruct"])
def template(request, tiny_models):
    return ChatTemplate(model_folder(str(tiny_models.get(request.param, request.param))))


def sequence(template, folder, thought, max_tokens=9999):
    example = Weighed(lesson(folder, [thought, ""]), Weights((Weight(0.25, 0.75), Weight(1.25, 0)), 1.5)).for_training()
    return weighted(template, example, load_pictures(example, ExampleFile(f"{folder}/x"), 602_112), max_tokens)


def test_each_weight_lands_on_its_span_and_special_tokens_in_a_thought_stay_text(template, tmp_path):
    found, ordinary = sequence(template, tmp_path, SPECIAL), sequence(template, tmp_path, "plain")
    runs = groupby(zip(found.weights, found.prompt.ids, strict=True), lambda pair: pair[0])
    spans = [(weight, [token for _, token in run]) for weight, run in runs if weight]
    assert [(weight, template.decode(ids).strip()) for weight, ids in spans] == [
        (0.75, f"<think>\n{SPECIAL}\n</think>"),
        (0.25, '<call_tool name="search_page">table a 0</call_tool>'),
        (1.25, '<call_tool name="search_page">table a 1</call_tool>'),
        (1.5, "<think>\nThere it is.\n</think>\n\n<answer>41 a [P0_0]</answer>"),
    ]
    assert all(ids[-len(template.end_of_turn) :] == template.end_of_turn for _, ids in spans[1:])
    special = set(template.processor.tokenizer.all_special_ids)
    assert [id for id in found.prompt.ids if id in special] == [id for id in ordinary.prompt.ids if id in special]


def test_a_trajectory_that_is_too_long_is_refused_whole(template, tmp_path):
    length = len(sequence(template, tmp_path, "a").prompt.ids)
    assert len(sequence(template, tmp_path, "a", length).prompt.images) == 4
    with pytest.raises(Unusable, match=f"{length:,} tokens"):
        sequence(template, tmp_path, "a", length - 1)


@pytest.mark.parametrize("name", ["Qwen3-VL", "Qwen3.5"])
@pytest.mark.parametrize("recompute", [True, False])
def test_loss_and_gradient_equal_a_plain_weighted_cross_entropy(name, recompute, tiny_models, tmp_path, monkeypatch):
    monkeypatch.setattr(loss, "_LOGITS", 10_000)
    file = training_file(tmp_path, 4)
    student = Student(settings_for(tiny_models[name]), str(tmp_path))
    learner = loss.LoraModel(student, TrainSettings(rank=4, dropout=0, recompute=recompute))
    assert all("language_model" in key and "lora_" in key for key in learner.adapter)
    for parameter in learner.adapter.values():  # at its start, half of an adapter has no gradient
        torch.nn.init.normal_(parameter, std=0.02)

    def prepare(example):
        return weighted(student.template, example, load_pictures(example, file, 602_112), 9999)

    def ours(batch):
        measured = backward(learner, batch, prepare, "", False)
        return measured, torch.cat([parameter.grad.flatten() for parameter in learner.adapter.values()])

    measured, gradient = ours(batch := file.read())

    sequences = [prepare(example) for example in batch.values()]
    inputs = model_inputs(student, [one.prompt for one in sequences])
    weights = torch.nn.utils.rnn.pad_sequence([torch.tensor(one.weights) for one in sequences], batch_first=True)
    assert (weights % 0.5 != 0).any()
    logits = student.model(**inputs, use_cache=False).logits[:, :-1].transpose(1, 2)
    each = torch.nn.functional.cross_entropy(logits, inputs["input_ids"][:, 1:], reduction="none")
    expected = (each * weights[:, 1:]).sum() / weights.count_nonzero()
    plain = torch.cat([part.flatten() for part in torch.autograd.grad(expected, list(learner.adapter.values()))])
    assert measured.loss == pytest.approx(expected.item(), rel=1e-5)
    assert (gradient - plain).norm() < 1e-4 * plain.norm()

    def scaled(example):
        turns = (replace(turn, loss_scale=turn.loss_scale and 0.3 * turn.loss_scale) for turn in example.messages)
        return replace(example, messages=tuple(turns))

    lighter, lighter_gradient = ours({line: scaled(example) for line, example in batch.items()})
    assert lighter.loss == pytest.approx(0.3 * measured.loss, rel=1e-5)
    assert (lighter_gradient - 0.3 * gradient).norm() < 1e-4 * gradient.norm()


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 500), min_size=1, max_size=40), st.integers(1, 5), st.integers(1, 9))
def test_each_example_comes_once_an_epoch_and_no_worker_has_much_more_to_do(lengths, workers, size):
    examples = {line: Example((Turn("user", "x" * length),)) for line, length in enumerate(lengths)}
    seen = []
    for batch in batches(list(examples), TrainSettings(batch=size, epochs=2)):
        shares = balanced({line: examples[line] for line in batch}, workers)
        loads = [sum(lengths[line] for line in share) for share in shares]
        assert max(loads) - min(loads) <= max(lengths[line] for line in batch)
        seen += [line for share in shares for line in share]
    assert sorted(seen) == sorted([*examples] * 2)
