import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from drpixel.config.chat import ChatSettings
from drpixel.errors import UsageError
from drpixel.models.chat import ChatError, ContextOverflow, Decoding, Grammar, JsonSchema, Message, open_chat
from tests.scripted import Refusal, ScriptedEndpoint, png

ASK = [Message("system", ("Be brief.",)), Message("user", (png("one"), "What is it?"))]


def test_messages_and_options_reach_the_endpoint():
    seen = []
    with ScriptedEndpoint(lambda messages: seen.append(messages) or "One STOP two") as endpoint:
        chat = open_chat(endpoint.settings(extra_body={"top_k": 5}))
        reply = chat.reply(ASK, Decoding(("STOP",), JsonSchema({"type": "object"}), 9, 0.0, 4))
    (body,) = endpoint.requests
    assert seen == [ASK]
    assert (body["max_tokens"], body["temperature"], body["seed"], body["top_k"]) == (9, 0, 4, 5)
    assert body["response_format"]["json_schema"]["schema"] == {"type": "object"}
    assert (reply.text, reply.usage.input_tokens) == ("One", 104)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_in_a_field_of_its_own_is_put_back(field):
    with ScriptedEndpoint([{"content": "Seven", field: "Count."}]) as endpoint:
        reply = open_chat(endpoint.settings()).reply(ASK)
    assert (reply.text, reply.conclusion) == ("<think>\nCount.\n</think>\n\nSeven", "Seven")


def test_a_retry_waits_as_long_as_it_is_told_to():
    times = []
    turns = iter([Refusal(429, headers={"Retry-After": 1}), "Seven"])
    with ScriptedEndpoint(lambda messages: times.append(time.monotonic()) or next(turns)) as endpoint:
        assert open_chat(endpoint.settings()).reply(ASK).text == "Seven"
    assert times[1] - times[0] >= 1  # the SDK's own first delay is at most half of that


def test_a_parameter_that_the_model_refuses_is_left_out_from_then_on():
    refusals = [
        Refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        Refusal(400, "Unsupported parameter: 'stop' is not supported with this model."),
        Refusal(400, "Unrecognized request argument supplied: chat_template_kwargs"),
        Refusal(403, "You are not allowed to request logprobs from this model"),
    ]
    with ScriptedEndpoint([*refusals, "One", "Two"]) as endpoint:
        chat = open_chat(endpoint.settings(extra_body={"chat_template_kwargs": {}}))
        assert [chat.reply(ASK, Decoding(stop=("x",), logprobs=True)).text for _ in range(2)] == ["One", "Two"]
    assert endpoint.requests[-1].keys() == {"model", "messages", "max_completion_tokens", "stream", "stream_options"}


@pytest.mark.parametrize(
    "refusal",
    [
        Refusal(400, "This model's maximum context length is 8192 tokens."),
        Refusal(400, "At most 4 image(s) may be provided in one prompt."),
        Refusal(400, "Exceeded maximum number of images (50) allowed in the request."),
        Refusal(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        Refusal(400, "Input tokens exceed the configured limit of 272000 tokens."),
        Refusal(429, "Request too large for this model on tokens per min: Limit 30000, Requested 37313."),
        Refusal(413),
    ],
)
def test_a_request_that_is_too_large_is_told_apart(refusal):
    with ScriptedEndpoint([refusal]) as endpoint, pytest.raises(ContextOverflow):
        open_chat(endpoint.settings(retries=0)).reply(ASK)


@pytest.mark.parametrize(
    ("turn", "words"),
    [
        (Refusal(401, "Wrong key sk-se***et"), r"\$TEST_KEY"),
        (Refusal(404, "No such model for sk-secret"), "check the model's name"),
        (Refusal(400, "At most 0 image(s) may be provided in one prompt."), "a model that takes images"),
        (Refusal(400, "image_url is only supported by certain models."), "a model that takes images"),
        (Refusal(400, "max_tokens is too large. It supports at most 4096 completion tokens."), "setting max_tokens"),
        (Refusal(503), "try again later"),
        (b"<html>", "gave no reply|no chat completion"),
        (b'{"choices": []}', "no chat completion"),
    ],
)
def test_a_failure_is_one_sentence_without_the_key(turn, words, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "sk-secret")
    with ScriptedEndpoint([turn]) as endpoint, pytest.raises(ChatError, match=words) as caught:
        open_chat(endpoint.settings(api_key_env="TEST_KEY", retries=0)).reply(ASK)
    assert endpoint.headers[0]["Authorization"] == "Bearer sk-secret"
    assert "sk-se" not in str(caught.value)
    assert not isinstance(caught.value, ContextOverflow)


def test_an_endpoint_that_has_stopped_is_an_error():
    with ScriptedEndpoint([]) as endpoint:
        chat = open_chat(endpoint.settings(retries=0))
    with pytest.raises(ChatError, match="check that it is running"):
        chat.reply(ASK)
    with pytest.raises(UsageError, match="in-process"):
        chat.reply(ASK, Decoding(constraint=Grammar('start: "x"')))


def test_a_server_that_crashes_on_stop_strings_is_asked_without_them():
    with ScriptedEndpoint([Refusal(500), "One", "Two"]) as endpoint:
        chat = open_chat(endpoint.settings(retries=0))
        assert [chat.reply(ASK, Decoding(stop=("x",))).text for _ in range(2)] == ["One", "Two"]
    assert ["stop" in body for body in endpoint.requests] == [True, False, False]


@pytest.fixture
def transformers_serve(tmp_path):
    from drpixel.models.loading import model_folder

    model = str(model_folder("HuggingFaceTB/SmolVLM-256M-Instruct"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host", "127.0.0.1"]
    quiet = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    log = tmp_path / "serve.log"
    with log.open("w") as file:
        server = subprocess.Popen([*command, "--port", str(port)], stdout=file, stderr=file, env=os.environ | quiet)
    try:
        deadline = time.monotonic() + 120
        while "Uvicorn running" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield ChatSettings(model=model, base_url=f"http://127.0.0.1:{port}/v1", retries=1)
    finally:
        server.kill()
        server.wait()


@pytest.mark.slow
def test_a_real_server_sees_the_image(transformers_serve):
    question = Message("user", (png(size=(512, 64), colour="red"), "What colour is this? Answer in one word."))
    reply = open_chat(transformers_serve).reply([question], Decoding(("</answer>",), max_tokens=8, temperature=0))
    assert "red" in reply.text.lower()
    assert reply.usage.input_tokens > 64
