"""Batched queries, and the choice and wiring of the reader. vLLM itself needs a GPU, and is stood in for."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import openai
import pytest
from ray import serve

from drpixel.api import open_corpus
from drpixel.config import load_settings
from drpixel.config.chat import ChatSettings
from drpixel.errors import DrpixelError, UsageError
from drpixel.models.chat import Cancelled, ChatError, ContextOverflow, Decoding, Message
from drpixel.models.chat.messages import Watch
from drpixel.models.loading import memory_share
from drpixel.service.application import engine_of, require_gpus
from drpixel.service.query_batching import BatchingSearcher
from drpixel.service.vllm_config import engine_arguments, gpus_by_node, llm_config
from drpixel.service.vllm_reader import chat_through
from drpixel.storage import write_whole
from tests.service.server import until

pytestmark = pytest.mark.slow


def test_queries_that_wait_are_encoded_together_and_each_gets_its_own_vector(corpus):
    batches, release = [], threading.Event()

    def queries(texts):
        batches.append(texts)
        release.wait(30)
        if texts == ["fail"]:
            raise DrpixelError("no")
        return np.array([[float(text)] for text in texts])

    searcher, space = BatchingSearcher(*open_corpus(corpus)), SimpleNamespace(name="one")
    searcher.encoder = lambda space: SimpleNamespace(queries=queries)
    with ThreadPoolExecutor(9) as threads:
        failing = threads.submit(searcher.encode, space, "fail")
        until(lambda: batches)
        vectors = threads.map(lambda number: searcher.encode(space, str(number)), range(8))
        until(lambda: len(searcher._waiting) == 8)
        release.set()
        assert [vector[0] for vector in vectors] == list(range(8))
    assert [len(batch) for batch in batches] == [1, 8]
    assert isinstance(failing.exception(), DrpixelError)


@pytest.mark.parametrize(
    ("profile", "overrides", "engine"),
    [
        ("cpu", [], "transformers"),
        ("gpu", [], "vllm"),
        ("paper", [], "vllm"),
        ("gpu", ["reader.adapter=run/adapter"], "vllm"),
        ("cpu", ["reader.adapter=run/adapter"], "transformers"),
        ("gpu", ["reader.base_url=http://127.0.0.1:9/v1"], "endpoint"),
    ],
)
def test_the_profile_chooses_what_runs_the_reader(profile, overrides, engine):
    assert engine_of(load_settings([profile], overrides)) == engine


def test_the_gpu_profile_shares_one_card_and_the_paper_profile_spreads_its_reader():
    gpu = load_settings(["gpu"], ["service.vllm.max_num_seqs=8"])
    config = llm_config(gpu)
    assert config["placement_group_config"]["bundle_per_worker"]["GPU"] + gpu.service.retriever_gpus == 1
    assert config["engine_kwargs"]["gpu_memory_utilization"] + memory_share(gpu.service.retriever_gpus) == 0.9
    assert config["engine_kwargs"]["max_num_seqs"] == 8
    assert llm_config(load_settings(["paper"]))["engine_kwargs"]["tensor_parallel_size"] == 2


def test_the_reader_cannot_be_given_the_encoders_memory():
    with pytest.raises(UsageError, match=r"is 0\.9, and the reader has 0\.75 of a card"):
        llm_config(load_settings(["gpu"], ["service.vllm.gpu_memory_utilization=0.9"]))


def test_replicas_that_the_machine_has_no_gpus_for_are_refused(ray_cluster):
    with pytest.raises(UsageError, match=r"^Serving needs 0\.75 \+ 0\.25 GPU, and this machine has none; lower"):
        require_gpus(load_settings(["gpu"]))


@pytest.mark.parametrize(("kind", "parser"), [("qwen3_5", "qwen3_coder"), ("idefics3", None)])
def test_only_a_qwen3_5_gets_its_parsers(tmp_path, kind, parser):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind}))
    assert engine_arguments(load_settings(["gpu"], [f"reader.model={tmp_path}"])).get("tool_call_parser") == parser


@pytest.mark.parametrize(
    ("config", "rank"), [({"r": 32}, 32), ({"r": 4}, 8), ({"r": 8, "rank_pattern": {"q": 48}}, 64)]
)
def test_the_engine_has_room_for_the_adapters_rank(tmp_path, config, rank):
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    engine = engine_arguments(load_settings(["gpu"], [f"reader.adapter={tmp_path}"]))
    assert (engine["enable_lora"], engine["max_lora_rank"]) == (True, rank)


def test_an_adapter_in_a_bucket_keeps_the_readers_workers_on_the_node_that_fetches_it(bucket):
    write_whole(f"{bucket}/adapter/adapter_config.json", [b'{"r": 64}'])
    settings = load_settings(["paper"], ["reader.base_url=null", f"reader.adapter={bucket}/adapter"])
    config = llm_config(settings)
    assert (config["engine_kwargs"]["max_lora_rank"], config["placement_group_config"]["strategy"]) == (
        64,
        "STRICT_PACK",
    )
    assert (gpus_by_node(settings), gpus_by_node(load_settings(["paper"]))) == ([2], [1, 1])


@pytest.fixture(scope="module")
def vllm(ray_cluster):
    """A deployment that replies in the shapes of LLMServer.chat, in ray/llm/_internal/serve/core/server."""

    @serve.deployment(ray_actor_options={"num_cpus": 0}, graceful_shutdown_wait_loop_s=0.1)
    class Server:
        def __init__(self):
            self.cancelled = asyncio.Event()

        async def chat(self, body):
            async def batches(question):
                if question == "Long?":
                    yield [openai.BaseModel(error={"code": 400, "message": "The maximum context length is 8"})]
                    return
                if question == "Broken?":
                    raise MemoryError
                yield [f"data: {json.dumps({'choices': [{'delta': {'content': body['model']}}]})}\n\n"]
                try:
                    await asyncio.sleep(60 * (question == "Slow?"))
                except asyncio.CancelledError:
                    self.cancelled.set()
                    raise
                yield ["data: [DONE]\n\n"]

            return batches(body["messages"][0]["content"])

        async def was_cancelled(self):
            return await self.cancelled.wait()

    serve.start("Disabled")
    try:
        yield serve.run(Server.bind(), name="vllm", route_prefix=None)
    finally:
        serve.shutdown()


def reader_on(vllm, **changes):
    return chat_through(vllm.options(stream=True).chat.remote, ChatSettings("qwen", retries=0, **changes))


def test_vllms_replies_and_refusals_reach_the_agent(vllm):
    assert reader_on(vllm, adapter="mine").reply([Message("user", ("Who?",))]).text == "qwen + mine"
    with pytest.raises(ContextOverflow):
        reader_on(vllm).reply([Message("user", ("Long?",))])
    with pytest.raises(ChatError, match=r"503 .*MemoryError"):
        reader_on(vllm).reply([Message("user", ("Broken?",))])


def test_a_reply_streams_and_cancelling_it_reaches_the_replica(vllm):
    cancel = threading.Event()
    watch = Watch(on_text=lambda text: cancel.set(), on_status=print, cancel=cancel)
    with pytest.raises(Cancelled):
        reader_on(vllm).reply([Message("user", ("Slow?",))], Decoding(watch=watch))
    assert vllm.was_cancelled.remote().result(timeout_s=20)
