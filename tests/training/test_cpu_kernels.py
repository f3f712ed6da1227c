from dataclasses import astuple
from functools import partial

import pytest
import torch

from drpixel.training.cpu_kernels import Dropout, blocked_attention
from drpixel.training.credit.definitions import credits, from_shared_prefix
from drpixel.training.jsonl import ExampleFile
from drpixel.training.student import Student
from drpixel.training.token_sequences import load_pictures
from tests.training.lessons import lesson, settings_for


@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (1, 70), (150, 150), (130, 201)])
def test_blocked_attention_and_its_gradient_equal_torchs(queries, keys):
    torch.manual_seed(0)
    inputs = [torch.randn(1, *shape, 8, requires_grad=True) for shape in ((6, queries), (2, keys), (2, keys))]
    mask = torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)
    expected = torch.nn.functional.scaled_dot_product_attention(*inputs, mask, scale=0.3, enable_gqa=True)
    found = blocked_attention(None, *inputs, None, 0.3)[0].transpose(1, 2)
    results = [(output, *torch.autograd.grad(output.square().sum(), inputs)) for output in (found, expected)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.05)(torch.ones(999, 101))
    assert ((dropped == 0).float().mean(), dropped.mean()) == pytest.approx((0.05, 1), abs=0.003)
    assert Dropout(0.05).eval()(torch.ones(99)).all()


@pytest.mark.parametrize("name", ["Qwen3-VL", "Qwen3.5"])
def test_credits_in_bfloat16_are_near_those_in_float32(name, tiny_models, tmp_path, monkeypatch):
    monkeypatch.setattr("drpixel.models.chat.forward_pass.fastest_dtype", lambda device: torch.bfloat16)
    example, found = lesson(tmp_path, ["I should look.", "Nearly."]), []
    pictures = load_pictures(example, ExampleFile(f"{tmp_path}/x"), 602_112)
    for exact in (True, False):
        student = Student(settings_for(tiny_models[name], f"student.float32={exact}"), str(tmp_path))
        scored = credits(example, pictures, "41", student.template, partial(from_shared_prefix, student), 9999)
        found.append([value for credit in scored for value in astuple(credit)])
    assert student.model.get_decoder().config._attn_implementation == "blocked"
    assert found[1] == pytest.approx(found[0], abs=0.15)
