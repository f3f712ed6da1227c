"""Training on Ray Train. Each run takes a while to start, so each test checks several things."""

import contextlib
import ipaddress
import json
import re
from dataclasses import replace

import psutil
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from drpixel.config import load_settings
from drpixel.errors import DrpixelError, UsageError
from drpixel.models.chat import Decoding, Message
from drpixel.models.chat.local import LocalChat
from drpixel.storage import local_copy
from drpixel.training.jsonl import ExampleFile
from drpixel.training.sft.launch import train
from tests.commands import drpixel
from tests.training.lessons import settings_for, training_file

OPTIONS = ("train.batch=3", "train.epochs=3", "train.learning_rate=3e-3", "train.checkpoint_steps=2")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """One of its seven trajectories lacks an image."""
    file = training_file(tmp_path_factory.mktemp("data"), 7)
    examples = file.read()
    examples[3] = replace(examples[3], images=("gone.png", *examples[3].images[1:]))
    file.write(examples.values())
    return file


@pytest.fixture(scope="module")
def alone(data, tiny_models, ray_cluster):
    return train(data, f"{data.folder}/alone", settings_for(tiny_models["Qwen3.5"], *OPTIONS))


def adapter(report):
    tensors = load_file(local_copy(report.adapter) / "adapter_model.safetensors")
    return torch.cat([tensor.flatten() for _, tensor in sorted(tensors.items())])


def losses(report):
    events = EventAccumulator(str(local_copy(report.adapter.replace("/adapter", "/tensorboard"))))
    return [event.value for event in events.Reload().Scalars("train/loss")]


def workers():
    found = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "RayTrainWorker" in " ".join(process.cmdline()):
                found.append(process)
    return found


def test_training_lowers_the_loss_and_leaves_an_adapter_that_loads(alone, data, tiny_models):
    assert alone.steps == len(losses(alone)) == 9 and alone.last_loss < 0.9 * alone.first_loss
    assert [item["id"] for item in alone.failed] == ["line 3"] and "gone.png" in alone.failed[0]["reason"]

    config = json.loads(local_copy(f"{alone.adapter}/adapter_config.json").read_text())
    assert (config["r"], config["bias"], config["modules_to_save"], config["use_dora"]) == (4, "none", None, False)
    pattern = r"base_model\.model\.model\.language_model\.layers\.\d+\.\w+\.\w+\.lora_[AB]\.weight"  # as vLLM parses it
    assert all(re.fullmatch(pattern, key) for key in load_file(f"{alone.adapter}/adapter_model.safetensors"))

    settings = load_settings([alone.settings])
    assert (settings.agent.navigate, local_copy(settings.agent.system_prompt).read_text()) == (False, "Be brief.")
    tuned, base = (
        LocalChat(reader).reply([Message("user", ("?",))], Decoding(max_tokens=3, logprobs=True)).logprobs
        for reader in (settings.reader, replace(settings.reader, adapter=None))
    )
    assert tuned != base


def test_a_finished_run_is_neither_repeated_nor_replaced(alone, data, tiny_models):
    settings = settings_for(tiny_models["Qwen3.5"], *OPTIONS)
    assert train(data, f"{data.folder}/alone", settings, on_progress=pytest.fail) == alone
    with pytest.raises(UsageError, match="other data or settings"):
        train(data, f"{data.folder}/alone", replace(settings, train=replace(settings.train, seed=1)))
    with pytest.raises(DrpixelError, match="drpixel weights"):
        train(ExampleFile(f"{data.folder}/credit.jsonl"), f"{data.folder}/other", settings)
    with pytest.raises(DrpixelError, match="Could not"):
        train(data, f"{data.uri}/under-a-file", settings)


def test_two_workers_with_one_killed_give_the_same_adapter_through_s3(alone, data, tiny_models, bucket):
    steps, listening = [], set()

    def kill_once(step, total):
        steps.append(step)
        if steps == [1, 2, 3, 4, 5]:  # by now Ray has taken in the checkpoint of step 2 for certain
            sockets = (socket for worker in workers() for socket in worker.net_connections())
            listening.update(ipaddress.ip_address(one.laddr.ip) for one in sockets if one.status == "LISTEN")
            workers()[-1].kill()

    report = train(data, f"{bucket}/out", settings_for(tiny_models["Qwen3.5"], *OPTIONS, "train.workers=2"), kill_once)

    assert steps.count(1) == 1 and len(steps) > len(set(steps)) == 9  # it went back, but not to the start
    assert losses(report) == pytest.approx(losses(alone), rel=1e-4)
    assert (adapter(report) - adapter(alone)).norm() < 1e-3 * adapter(alone).norm()
    assert listening and all((getattr(ip, "ipv4_mapped", None) or ip).is_loopback for ip in listening)
    assert LocalChat(load_settings([report.settings]).reader).settings.adapter.startswith("s3://")


def test_sharding_the_model_gives_the_same_adapter(alone, data, tiny_models, tmp_path):
    report = train(
        data, tmp_path, settings_for(tiny_models["Qwen3.5"], *OPTIONS, "train.workers=2", "train.shard=true")
    )
    assert losses(report) == pytest.approx(losses(alone), rel=1e-4)
    assert (adapter(report) - adapter(alone)).norm() < 1e-3 * adapter(alone).norm()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["credit", "train"])
def test_an_adapter_on_the_student_is_refused_by_name(command, tmp_path):
    done = drpixel(command, tmp_path / "in.jsonl", "--out", tmp_path / "out", "--set", "reader.adapter=mine", status=2)
    assert "reader.adapter names mine" in done.stderr
