"""Writes the outputs of training: the adapter, the settings to run it with, and loss curves."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml
from peft import get_peft_model_state_dict
from safetensors.torch import save
from tensorboardX import SummaryWriter

from drpixel.config import Settings
from drpixel.storage import absolute, write_whole
from drpixel.training.example import Example
from drpixel.training.sft.loss import LoraModel
from drpixel.training.stage_settings import protocol_of


def write_adapter(learner: LoraModel, example: Example, settings: Settings, out: str) -> None:
    """Writes the adapter in PEFT's layout, which vLLM reads too, and a settings.yaml that runs it as it was trained."""
    model = absolute(settings.reader.model) if Path(settings.reader.model).is_dir() else settings.reader.model
    config = learner.peft.peft_config["default"]
    config.base_model_name_or_path, config.inference_mode = model, True
    adapter = {f"base_model.model.{name}": value.detach().cpu() for name, value in learner.adapter.items()}
    weights = get_peft_model_state_dict(learner.peft, adapter, save_embedding_layers=False)
    write_whole(f"{out}/adapter/adapter_model.safetensors", [save(weights, {"format": "pt"})])
    with tempfile.TemporaryDirectory() as folder:
        config.save_pretrained(folder)
        write_whole(f"{out}/adapter/adapter_config.json", [Path(folder, "adapter_config.json").read_bytes()])

    agent = protocol_of(settings) | {
        "navigate": False,
        "function_calls": False,
        "max_pixels": settings.student.max_pixels,
    }
    if example.messages[0].role == "system":
        write_whole(prompt := f"{out}/system_prompt.txt", [example.messages[0].content.encode()])
        agent["system_prompt"] = prompt
    reader = {"model": model, "base_url": None, "exact_images": True, "adapter": f"{out}/adapter"}
    config_text = yaml.safe_dump({"reader": reader, "agent": agent, "service": {"engine": "auto"}})
    write_whole(f"{out}/settings.yaml", [config_text.encode()])


def write_curves(rows: Sequence[Mapping[str, float]], out: str) -> None:
    """Rewrites the whole TensorBoard file, so that steps which were repeated after a restart appear once."""
    with tempfile.TemporaryDirectory() as folder:
        with SummaryWriter(folder) as writer:
            for step, row in enumerate(rows, 1):
                for name in sorted(row.keys() - {"time"}):
                    writer.add_scalar(f"train/{name}", row[name], step, row["time"])
        [events] = Path(folder).iterdir()
        write_whole(f"{out}/tensorboard/events.out.tfevents.0.drpixel", [events.read_bytes()])
