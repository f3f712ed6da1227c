import os

import pytest
from huggingface_hub import constants

from drpixel.config.chat import ChatSettings
from drpixel.config.corpus import EmbedderSettings
from drpixel.errors import DrpixelError
from drpixel.models.chat import open_chat
from drpixel.models.encoders import load_encoder
from drpixel.models.loading import best_device, memory_share, model_folder, reserved_gpus


def test_a_text_only_model_is_refused_by_its_configuration_alone(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(DrpixelError, match="no chat model that takes images"):
        open_chat(ChatSettings(str(tmp_path)))


def test_a_damaged_encoder_is_one_sentence(tmp_path):
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("{")
    with pytest.raises(DrpixelError, match=r"model\.onnx cannot be loaded"):
        load_encoder(EmbedderSettings(str(tmp_path / "model.onnx")))


def test_a_note_that_a_full_disk_left_empty_does_not_pass_for_a_download(tmp_path, monkeypatch):
    (folder := tmp_path / "models--a--b/snapshots/commit").mkdir(parents=True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: folder)
    model_folder("a/b")
    [note] = tmp_path.glob("*/drpixel-*")
    note.write_text("")
    assert model_folder("a/b") == folder


@pytest.fixture
def driver_says(tmp_path, monkeypatch):
    """Puts a stand-in for nvidia-smi on the path, beside a torch that can use no GPU."""
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def write(listing):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    return write


@pytest.mark.parametrize(
    ("listing", "cuda", "remedy"),
    [
        ("GPU 0: NVIDIA L4 (UUID: GPU-0)", None, "a CUDA build of torch"),
        ("GPU 0: NVIDIA L4 (UUID: GPU-0)", "13.0", "driver for CUDA 13.0"),
        ("Failed to initialize NVML: Driver/library version mismatch", "13.0", "reboot"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_an_error_unless_it_is_hidden(driver_says, monkeypatch, listing, cuda, remedy):
    driver_says(listing)
    monkeypatch.setattr("torch.version.cuda", cuda)
    with pytest.raises(DrpixelError, match=remedy):
        best_device()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert best_device() == "cpu"


def test_a_driver_without_a_gpu_means_the_cpu(driver_says):
    driver_says("No devices found.")
    assert best_device() == "cpu"


def test_a_model_takes_the_share_of_memory_that_ray_reserved_for_its_actor(ray_cluster):
    import ray

    @ray.remote(num_cpus=0)
    class Actor:
        def share(self, resources):
            from unittest import mock

            with mock.patch.object(type(ray.get_runtime_context()), "get_assigned_resources", lambda _: resources):
                return memory_share(reserved_gpus())

    actor = Actor.remote()
    assert ray.get([actor.share.remote(resources) for resources in ({"GPU": 0.25}, {})]) == [0.225, 0.9]
    assert reserved_gpus() == 1
