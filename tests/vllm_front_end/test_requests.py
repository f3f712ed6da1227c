"""The agent's real requests, rendered to tokens by `vllm launch render`."""

import pickle
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from drpixel.agent import Agent, page_tools
from drpixel.config import load_settings
from drpixel.models.chat import open_chat
from drpixel.models.chat.template import ChatTemplate
from drpixel.models.loading import model_folder
from drpixel.service.vllm_config import engine_arguments
from tests.conftest import free_port
from tests.scripted import ScriptedEndpoint, Shelf, answer, by_turn, call, search
from tests.service.server import until

NAMES = {"qwen": "Qwen/Qwen3.5-tiny", "smol": "HuggingFaceTB/SmolVLM-256M-Instruct"}
SHELF = Shelf({"ants": ["ants dig", "ants build nests"]})
TAGS = (search("ants"), call("zoom", "P0_0 0 0 0.5 0.5"), answer("They dig [P0_0]."))
SEARCH = {"id": "a1", "type": "function", "function": {"name": "search_page", "arguments": '{"query": "ants"}'}}
FUNCTIONS = ({"content": None, "reasoning": "I need to look.", "tool_calls": [SEARCH]}, "They dig [P0_0].")


@contextmanager
def front_end(folder, name, log, *options):
    """Yields a function from a request to its token ids."""
    port = free_port()
    command = [Path(sys.executable).with_name("vllm"), "launch", "render", folder, "--served-model-name", name]
    with (
        log.open("wb") as output,
        subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port), *options], stdout=output, stderr=output
        ) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as http,
    ):

        def is_up():
            assert process.poll() is None, log.read_text()
            try:
                return http.get("/health").is_success
            except httpx.ConnectError:
                return False

        def render(body):
            response = http.post("/v1/chat/completions/render", json=body)
            assert response.is_success, response.text
            return response.json()["token_ids"]

        try:
            until(is_up, 300)
            yield render
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def qwen(tiny_models, tmp_path_factory):
    engine = engine_arguments(load_settings(["gpu"]))
    parsers = [f"--{name}={engine[name]}" for name in ("tool_call_parser", "reasoning_parser")]
    folder, log = tiny_models["Qwen3.5"], tmp_path_factory.mktemp("vllm") / "log"
    with front_end(folder, NAMES["qwen"], log, "--enable-auto-tool-choice", *parsers) as render:
        yield render, ChatTemplate(folder)


@pytest.fixture(scope="module")
def smol(tmp_path_factory):
    """Left alone, its processor enlarges every page to 17 tiles. Training does not, so these small ones get one."""
    folder, log = model_folder(NAMES["smol"]), tmp_path_factory.mktemp("vllm") / "log"
    with front_end(folder, NAMES["smol"], log, '--mm-processor-kwargs={"size": {"longest_edge": 512}}') as render:
        yield render, ChatTemplate(folder)


def requests_of(model, turns, *overrides):
    """Runs an episode, and returns each request's body with its messages."""
    sent, play = [], by_turn(*turns)
    with ScriptedEndpoint(lambda messages: sent.append(messages) or play(messages)) as endpoint:
        named = [f"reader.model={NAMES[model]}", f"reader.base_url={endpoint.url}", "reader.max_tokens=100"]
        settings = load_settings(["gpu"], [*named, *overrides])
        agent = Agent(open_chat(settings.reader), SHELF, page_tools(SHELF, settings.agent), settings.agent)
        assert agent.run("What do ants do?").status == "answered"
    assert len(sent) == len(turns) and sent[-1][-1].images
    return list(zip(endpoint.requests, sent, strict=True))


def test_function_calls_with_compact_images_are_accepted(qwen):
    render, template = qwen
    for body, messages in requests_of("qwen", FUNCTIONS):
        assert body["tools"]
        images = sum(len(message.images) for message in messages)
        assert render(body).count(template.processor.vision_start_token_id) == images


def test_requests_survive_the_way_to_a_replica():
    """They are pickled, which the lazy iterators that pydantic makes of OpenAI's lists would not survive."""
    from ray.serve.llm.openai_api_models import ChatCompletionRequest

    for body, _ in requests_of("qwen", FUNCTIONS):
        arrived = pickle.loads(pickle.dumps(ChatCompletionRequest(**body)))
        for name in ("content", "tool_calls"):
            assert [one.get(name) for one in arrived.messages] == [one.get(name) for one in body["messages"]]


@pytest.mark.parametrize("model", NAMES)
def test_the_tag_protocol_has_the_tokens_that_training_builds(model, request):
    render, template = request.getfixturevalue(model)
    spell = template.processor.tokenizer.decode
    for body, messages in requests_of(model, TAGS, "agent.style=free", "reader.exact_images=true"):
        served, trained = render(body), template.encode(messages).ids
        assert spell(served) == spell(trained)
        assert served == trained


def test_a_turn_without_reasoning_differs_by_an_empty_think_block_alone(qwen):
    """Training leaves the block out, since the credits tell no reasoning from empty reasoning."""
    render, template = qwen
    spell = template.processor.tokenizer.decode
    turns = (search("ants", thought=""), TAGS[-1])
    body, messages = requests_of("qwen", turns, "agent.style=free", "reader.exact_images=true")[-1]
    served, trained = spell(render(body)), spell(template.encode(messages).ids)
    assert served == trained.replace("assistant\n<call_tool", "assistant\n<think>\n\n</think>\n\n<call_tool") != trained
