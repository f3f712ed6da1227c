import pytest
from huggingface_hub import constants

from drpixel.config.chat import ChatSettings
from drpixel.config.corpus import EmbedderSettings
from drpixel.errors import DrpixelError
from drpixel.models.chat import open_chat
from drpixel.models.encoders import load_encoder
from drpixel.models.loading import model_folder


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
