import subprocess
import sys
from dataclasses import astuple, replace
from functools import partial

import pytest

from drpixel.models.chat import forward_pass as network
from drpixel.training.credit.definitions import credits, from_shared_prefix
from drpixel.training.credit.job import write_credits
from drpixel.training.jsonl import ExampleFile
from drpixel.training.student import Student
from drpixel.training.token_sequences import as_messages, load_pictures
from tests.training.lessons import lesson, settings_for
from tests.training.plain import plain_credits
from tests.without_ray import map_here

SMOL = "HuggingFaceTB/SmolVLM-256M-Instruct"


def values(found):
    return [value for credit in found for value in astuple(credit)]


@pytest.mark.parametrize("name", ["Qwen3-VL", "Qwen3.5", SMOL])
def test_credits_from_a_shared_prefix_equal_the_definition(name, tiny_models, tmp_path, monkeypatch):
    monkeypatch.setattr(network, "_STRETCH", 50)  # so that cuts fall in text, at images and in what is scored
    thoughts, pages = (["I should look.", "Nearly."], 1) if name == SMOL else (["I should look.", "", "Nearly."], 2)
    example = lesson(tmp_path, thoughts, pages=pages)
    student = Student(settings_for(tiny_models.get(name, name)), str(tmp_path))
    pictures = load_pictures(example, ExampleFile(f"{tmp_path}/x"), 602_112)
    encoded, vision = [], student.model.get_encoder("image")
    if name == SMOL:  # the definition encodes every image again for each term, which takes minutes with all layers
        del vision.encoder.layers[1:]
    vision.register_forward_hook(lambda *_: encoded.append(1))

    found = credits(example, pictures, example.answer, student.template, partial(from_shared_prefix, student), 9999)

    assert len(encoded) == len(set(pictures))
    expected = plain_credits(student, as_messages(example.messages[:-1], pictures), "41 a")
    assert values(found) == pytest.approx(values(expected), abs=1e-3)
    assert sum(abs(value or 0) > 0.01 for value in values(expected)) >= 5


def test_the_job_lists_what_it_cannot_score_and_does_only_that_again(tiny_models, tmp_path, ray_cluster, monkeypatch):
    monkeypatch.setattr("drpixel.runtime.job.resumable_map", map_here)  # test_whole_loop.py has it on an actor
    good, long, torn = (
        lesson(tmp_path, ["a"]),
        lesson(tmp_path, ["b " * 900], name="b"),
        lesson(tmp_path, [""], name="c"),
    )
    source, out = ExampleFile(f"{tmp_path}/in.jsonl"), ExampleFile(f"{tmp_path}/credit.jsonl")
    source.write([good, long, torn, replace(good, images=good.images[:1])])
    whole = (image := tmp_path / torn.images[0]).read_bytes()
    image.write_bytes(whole[:20])
    settings = settings_for(tiny_models["Qwen3.5"], "student.max_tokens=800")

    first = write_credits(source, out, settings)
    assert [item["id"] for item in first.failed] == ["line 2", "line 3", "line 4"]
    for item, cause in zip(
        first.failed, ("the limit is 800", "c-0-0.png", "2 <image> marks and 1 images"), strict=True
    ):
        assert cause in item["reason"]
    [scored] = out.read().values()
    assert None not in (scored.messages[2].cf_query, scored.messages[2].cf_think, scored.messages[2].na_think)

    image.write_bytes(whole)
    (tmp_path / good.images[0]).unlink()  # scoring it again would fail
    assert write_credits(source, out, settings).trajectories == 2
    assert out.read()[1] == scored and out.read()[2].messages[2].cf_think is None


@pytest.mark.slow
def test_credit_and_fine_tuning_import_without_ray_lance_or_vllm():
    code = "import sys; sys.modules.update(ray=None, lance=None, vllm=None)\n"
    code += "import drpixel.training.credit.definitions, drpixel.training.sft.gradients, drpixel.training.student"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
