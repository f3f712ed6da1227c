"""Batched queries, and the choice and wiring of the reader. vLLM itself needs a GPU, and is stood in for."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import openai
import pytest
from openai.types.chat import ChatCompletion

from drpixel.api import open_corpus
from drpixel.config import load_settings
from drpixel.errors import DrpixelError
from drpixel.models.chat import ContextOverflow, Decoding, Message
from drpixel.service.application import engine_of
from drpixel.service.query_batching import BatchingSearcher
from drpixel.service.vllm_reader import chat_through, llm_config
from tests.scripted import png
from tests.service.server import until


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
        ("gpu", ["reader.base_url=http://127.0.0.1:9/v1"], "endpoint"),
    ],
)
def test_the_profile_chooses_what_runs_the_reader(profile, overrides, engine):
    assert engine_of(load_settings([profile], overrides)) == engine


def test_the_gpu_profile_shares_one_card_and_the_paper_profile_spreads_its_reader():
    gpu = load_settings(["gpu"], ["service.vllm.max_num_seqs=8"])
    config = llm_config(gpu)
    assert config["placement_group_config"]["bundle_per_worker"]["GPU"] + gpu.service.retriever_gpus == 1
    assert config["engine_kwargs"]["gpu_memory_utilization"] < 1 - gpu.service.retriever_gpus
    assert config["engine_kwargs"]["max_num_seqs"] == 8
    assert llm_config(load_settings(["paper"]))["engine_kwargs"]["tensor_parallel_size"] == 2


def test_vllms_replies_and_refusals_reach_the_agent():
    bodies = []

    def complete(body):
        bodies.append(body)
        if len(bodies) == 2:
            return openai.BaseModel(error={"code": 400, "message": "This model's maximum context length is 8"})
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Crabs."}}
        return ChatCompletion(id="1", created=0, model=body["model"], object="chat.completion", choices=[choice])

    model, messages = chat_through(complete, load_settings(["paper"]).reader), [Message("user", ("What?", png()))]
    assert model.reply(messages, Decoding(stop=("</answer>",))).text == "Crabs."
    assert (bodies[0]["stop"], bodies[0]["chat_template_kwargs"]) == (["</answer>"], {"preserve_thinking": True})
    with pytest.raises(ContextOverflow):
        model.reply(messages)
