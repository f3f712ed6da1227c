"""Our engine arguments, an adapter that we trained and our deployment, given to the classes of vLLM and Ray."""

import asyncio
from typing import get_args

import pytest
from ray import cloudpickle
from ray.llm._internal.serve.engines.vllm.vllm_engine import _get_vllm_engine_config
from ray.serve.llm import LLMConfig
from ray.serve.llm.deployment import LLMServer
from vllm import EngineArgs
from vllm.config.lora import MaxLoRARanks
from vllm.entrypoints.common.cli_args import FrontendArgs
from vllm.lora.lora_model import LoRAModel
from vllm.lora.peft_helper import PEFTHelper
from vllm.model_executor.models.qwen3_5 import Qwen3_5ForConditionalGeneration as Qwen

from drpixel.config import load_settings
from drpixel.models.encoders import vllm as encoder
from drpixel.service import vllm_reader
from drpixel.service.vllm_config import LORA_RANKS, llm_config
from drpixel.training.sft.loss import LoraModel
from drpixel.training.sft.outputs import write_adapter
from drpixel.training.student import Student
from tests.training.lessons import lesson, settings_for

pytestmark = pytest.mark.usefixtures("ray_cluster")  # or Ray Serve LLM would start a Ray of its own


@pytest.fixture(scope="module")
def tuned(tiny_models, tmp_path_factory):
    """The gpu profile with the tiny Qwen3.5, and an adapter as training writes it."""
    out, settings = tmp_path_factory.mktemp("tuned"), settings_for(tiny_models["Qwen3.5"], "train.recompute=false")
    write_adapter(LoraModel(Student(settings, str(out)), settings.train), lesson(out, ["Look."]), settings, str(out))
    return load_settings(["gpu", str(out / "settings.yaml")], ["reader.context_tokens=8192"])


def test_the_ranks_are_vllms():
    assert get_args(MaxLoRARanks) == LORA_RANKS


@pytest.mark.parametrize(("profile", "bundles"), [("gpu", [0.75]), ("paper", [1, 1])])
def test_ray_takes_each_profile(profile, bundles):
    engine = LLMConfig(**llm_config(load_settings([profile]))).get_engine_config()
    assert [bundle["GPU"] for bundle in engine.placement_bundles] == bundles
    front = FrontendArgs(**engine.frontend_kwargs)
    assert (front.enable_auto_tool_choice, front.tool_call_parser) == (True, "qwen3_coder")


def test_vllm_takes_the_readers_arguments_as_ray_passes_them(tuned):
    config = LLMConfig(**llm_config(tuned) | {"placement_group_config": None}, accelerator_config={"kind": "cpu"})
    arguments, engine = _get_vllm_engine_config(config)
    assert arguments.structured_outputs_config.reasoning_parser == "qwen3"  # where the chat API looks for it
    assert (engine.lora_config.max_lora_rank, engine.cache_config.gpu_memory_utilization) == (8, 0.675)


def test_vllm_takes_the_encoders_arguments(tiny_models):
    engine = EngineArgs(**encoder.engine_arguments(tiny_models["Qwen3-VL"])).create_engine_config()
    assert (engine.model_config.runner_type, engine.cache_config.gpu_memory_utilization) == ("pooling", 0.9)


def test_a_replica_hands_vllm_the_adapter_under_the_name_that_requests_use(tuned, monkeypatch):
    started = []

    async def start(server):
        started.append(await server.llm_config())

    monkeypatch.setattr(LLMServer, "start", start)  # the engine needs a GPU
    deployment = vllm_reader.deployment(tuned)._bound_deployment
    assert deployment.name == "reader"
    config = cloudpickle.loads(cloudpickle.dumps(deployment.init_kwargs["llm_config"]))
    asyncio.run(object.__new__(config.server_cls).__init__(config))
    engine = started[0].get_engine_config()
    [lora] = FrontendArgs(**engine.frontend_kwargs).lora_modules
    assert (lora.name, lora.path) == (tuned.reader.label, tuned.reader.adapter)
    assert (engine.placement_bundles[0]["GPU"], engine.engine_kwargs["enable_lora"]) == (0.75, True)


def test_vllm_reads_every_layer_of_the_adapter(tuned):
    """As in vllm/lora/worker_manager.py. A layer whose name vLLM does not find would be passed over in silence."""
    folder = tuned.reader.adapter
    layers = {"o_proj", "out_proj", "down_proj"}.union(*Qwen.packed_modules_mapping.values())
    peft = PEFTHelper.from_local_dir(folder, 8192)
    lora = LoRAModel.from_local_checkpoint(
        folder,
        layers,
        peft,
        lora_model_id=1,
        device="cpu",
        weights_mapper=Qwen.hf_to_vllm_mapper.get_rename_mapper(),
    )
    assert lora.loras and all(name.startswith("language_model.model.layers.") for name in lora.loras)
