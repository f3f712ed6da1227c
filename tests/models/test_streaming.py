"""What real servers send. Each case names where its form was read; "reported" means in others' issues and tests."""

import _thread
import io
import random
import signal
import threading
import time

import numpy as np
import pytest
from PIL import Image

from drpixel.config import load_settings
from drpixel.documents.formats.pdf import Pdf
from drpixel.documents.ocr import read_lines
from drpixel.errors import UsageError
from drpixel.models.chat import (
    Cancelled,
    ChatError,
    ContextOverflow,
    Decoding,
    Message,
    NoFunctions,
    Refused,
    Watch,
    open_chat,
    waiting,
)
from drpixel.models.chat.compact_images import compact
from drpixel.models.chat.cut_prompts import CutDetector
from tests.scripted import Refusal, ScriptedEndpoint, Stream, function, png

ASK = [Message("user", ("?",))]
WITH_TOOLS = Decoding(functions=({"name": "search_page"},))


def reply_to(turn, decoding=WITH_TOOLS, **settings):
    with ScriptedEndpoint([turn]) as endpoint:
        return open_chat(endpoint.settings(retries=0, **settings)).reply(ASK, decoding)


def watcher(on_text=lambda text: None):
    statuses = []
    return Watch(on_text, statuses.append, threading.Event()), statuses


def test_words_reach_a_watcher_before_the_reply_ends():
    seen, told = threading.Event(), []
    watch, _ = watcher(lambda text: (told.append(text), text.endswith("Seven") and seen.set()))
    chunks = [{"reasoning": "Count."}, ": keep-alive", {"content": "Seven"}, lambda _: seen.wait(10), {"content": "."}]
    assert reply_to(Stream(chunks), Decoding(watch=watch)).conclusion == "Seven."
    assert "<think>\nCount.\n</think>\n\nSeven" in told


@pytest.mark.parametrize(
    "pieces",
    [
        # openai-python, types/chat/chat_completion_chunk.py: by index, with the arguments in pieces
        [
            {"index": 0, "id": "a", "function": {"name": "f", "arguments": '{"q"'}},
            {"index": 1, "id": "b", "function": {"name": "f", "arguments": ""}},
            {"index": 0, "function": {"arguments": ': "x"}'}},
            {"index": 1, "function": {"arguments": '{"q": "y"}'}},
        ],
        # Gemini, reported: no index, or 0 for every call
        [function("f", "a", q="x"), function("f", "b", q="y")],
        [function("f", "a", q="x") | {"index": 0}, function("f", "b", q="y") | {"index": 0}],
    ],
)
def test_calls_are_put_together_however_they_are_cut(pieces):
    reply = reply_to(Stream([{"tool_calls": [piece]} for piece in pieces]))
    assert reply.message["tool_calls"] == [function("f", "a", q="x"), function("f", "b", q="y")]


def test_openrouters_reasoning_details_are_joined_as_its_own_client_joins_them():
    """OpenRouterTeam/ai-sdk-provider, src/chat/index.ts."""
    text, secret = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "z", "index": 0}
    pieces = [
        text | {"text": "a"},
        text | {"text": "b"},
        text | {"signature": "s"},
        text | {"text": "c"},
        secret,
        secret,
    ]
    reply = reply_to(Stream([{"reasoning_details": [piece]} for piece in pieces]))
    assert reply.message["reasoning_details"] == [text | {"text": "ab", "signature": "s"}, *pieces[3:]]


@pytest.mark.parametrize(
    ("turn", "kind", "words"),
    [
        # openai-python, types/chat/chat_completion_chunk.py
        (Stream([{"content": "It is"}], "content_filter"), Refused, "content filter"),
        (Stream([{"refusal": "I cannot"}, {"refusal": " help."}]), Refused, r"refused to answer \(I cannot help\)"),
        # Azure, OpenAI and Anthropic, reported
        (Refusal(400, body={"error": {"code": "content_filter", "message": "Filtered."}}), Refused, "content filter"),
        (Refusal(429, body={"error": {"type": "insufficient_quota", "message": "No."}}), ChatError, "credit or quota"),
        (Refusal(400, "Your credit balance is too low to access the API."), ChatError, "credit or quota"),
        # openrouter.ai/docs/errors
        (Refusal(402, "This request requires more credits, or fewer max_tokens."), ChatError, "credit or quota"),
        (b'{"error": {"code": 402, "message": "Pay."}}', ChatError, "credit or quota"),
        (b'{"error": {"code": 400, "message": "Over the context length."}}', ContextOverflow, "too large"),
        (Refusal(403, "Key limit exceeded"), ChatError, "credit or quota"),
        (Refusal(500, "image input is not supported - hint: provide the mmproj"), ChatError, "takes images"),
        # vLLM, llama.cpp, Ollama, OpenRouter and OpenAI's reasoning models, reported
        (Refusal(400, '"auto" tool choice requires --enable-auto-tool-choice to be set'), NoFunctions, "style=free"),
        (Refusal(500, "tools param requires --jinja flag"), NoFunctions, "style=free"),
        (Refusal(400, "library/gemma3:4b does not support tools"), NoFunctions, "style=free"),
        (Refusal(404, "No endpoints found that support tool use."), NoFunctions, "style=free"),
        (Refusal(400, "Function tools with reasoning_effort are not supported for x."), NoFunctions, "style=free"),
    ],
)
def test_an_ending_that_would_come_again_is_named_and_not_retried(turn, kind, words):
    with ScriptedEndpoint([turn]) as endpoint, pytest.raises(kind, match=words):
        open_chat(endpoint.settings()).reply(ASK, WITH_TOOLS)
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize(
    ("turn", "words"),
    [
        # openrouter.ai/docs/errors
        (Stream([{"content": "It"}, {"error": {"code": "server_error", "message": "Provider left"}}]), "Provider left"),
        (b'{"error": {"code": 502, "message": "Upstream is down"}}', "Upstream is down"),
        (Stream([{"content": "It is"}], finish_reason=None), "broke off"),
        (Refusal(429, "Slow down", {"Retry-After": 0}), "Slow down"),
        (Refusal(429, body=[{"error": {"message": "Wait", "details": [{"retryDelay": "1.2s"}]}}]), "Retrying in 2 s"),
    ],
)
def test_a_failure_that_may_pass_is_told_of_and_retried(turn, words):
    watch, statuses = watcher()
    with ScriptedEndpoint([turn, "Seven"]) as endpoint:
        assert open_chat(endpoint.settings()).reply(ASK, Decoding(watch=watch)).text == "Seven"
    assert words in statuses[0] and "Retrying in" in statuses[0]


@pytest.mark.parametrize(
    ("refusal", "gone"),
    [  # Anthropic, Gemini and OpenAI, reported
        (Refusal(400, "`temperature` is deprecated for this model."), {"temperature"}),
        (
            Refusal(400, body=[{"error": {"message": 'Unknown name "top_k": no.\nUnknown name "seed": no.'}}]),
            {"top_k", "seed"},
        ),
        (Refusal(400, "Your organization must be verified to stream this model."), {"stream", "stream_options"}),
    ],
)
def test_a_refused_field_is_left_out(refusal, gone):
    with ScriptedEndpoint([refusal, "Seven"]) as endpoint:
        chat = open_chat(endpoint.settings(temperature=0.6, top_k=20, retries=0))
        assert chat.reply(ASK, Decoding(seed=1)).text == "Seven"
    assert endpoint.requests[0].keys() - endpoint.requests[1].keys() == gone


def test_silence_is_told_of_and_tried_twice_though_keep_alives_come(monkeypatch):
    monkeypatch.setattr(waiting, "_PATIENCE_SECONDS", 0.1)
    watch, statuses = watcher()
    hanging = Stream([": OPENROUTER PROCESSING", lambda _: time.sleep(0.1)] * 50)
    with ScriptedEndpoint(lambda messages: hanging) as endpoint, pytest.raises(ChatError, match=r"silent for 0.4 s"):
        open_chat(endpoint.settings(timeout_seconds=0.4)).reply(ASK, Decoding(watch=watch))
    assert len(endpoint.requests) == 2 and statuses[0].startswith("Still waiting")


def test_a_slow_reply_that_keeps_coming_is_not_silence():
    assert reply_to(Stream([{"content": "a"}, lambda _: time.sleep(0.2)] * 8), timeout_seconds=1).text == "a" * 8


@pytest.mark.parametrize("stop", [Cancelled, KeyboardInterrupt])
def test_stopping_closes_the_connection_of_a_silent_endpoint(stop, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    watch, _ = watcher()
    closed = threading.Event()

    def hang(handler):
        watch.cancel.set() if stop is Cancelled else _thread.interrupt_main()
        if handler.client_left(10):
            closed.set()

    with pytest.raises(stop):
        reply_to(Stream([hang]), Decoding(watch=watch))
    assert closed.wait(10)


def pages(count):
    return [Message("system", ("a" * 1500,)), Message("user", (PAGE,) * count)]


PAGE = png(size=(1275, 1650))


@pytest.mark.parametrize(
    ("counts", "cut"),
    [  # ollama/ollama issues 17427 and 14259
        ([(3, 2050)], True),
        ([(3, 4096)], True),
        ([(3, 6500), (6, 12700), (9, 12750)], True),
        ([(3, 6500), (6, 12700), (9, 18900), (1, 2450)], False),
        ([(3, 1200), (6, 2000), (24, 6700)], False),  # a model that spends 256 tokens on a page
        ([(3, 6500), (9, 18900), (15, 31300), (18, 32768)], True),
        ([(3, 1028)], False),
        ([(3, 1700), (14, 4096)], False),  # and happens to reach a power of two
    ],
)
def test_a_prompt_that_the_server_cut_is_noticed_from_its_count(counts, cut):
    detector = CutDetector()
    assert [detector.was_cut(pages(number), tokens) for number, tokens in counts] == [False] * (len(counts) - 1) + [cut]


def test_claude_gets_marks_for_its_cache_and_qwen_is_asked_to_keep_its_reasoning():
    """openrouter.ai/docs/features/prompt-caching; Qwen3.6's chat template."""
    talk = [Message(role, (role,)) for role in ("system", "user", "assistant", "user", "assistant", "tool", "user")]
    with ScriptedEndpoint(lambda messages: "Seven") as endpoint:
        for model in ("anthropic/claude-x", "Qwen/Qwen3.6-27B", "other"):
            open_chat(endpoint.settings(model=model)).reply(talk)
    claude, qwen, other = endpoint.requests
    assert [place for place, message in enumerate(claude["messages"]) if "cache_control" in str(message)] == [3, 6]
    assert qwen["chat_template_kwargs"] == {"preserve_thinking": True}
    assert "cache_control" not in str(other) and "chat_template_kwargs" not in other


def test_the_papers_reader_samples_as_the_paper_says_and_gets_exact_pixels():
    noise = io.BytesIO()
    Image.effect_noise((400, 400), 60).save(noise, "PNG")
    seen = []
    with ScriptedEndpoint(lambda messages: seen.extend(messages[0].images) or "Seven") as endpoint:
        for profile in ("paper", "gpu"):
            settings = load_settings([profile], [f"reader.base_url={endpoint.url}"])
            open_chat(settings.reader).reply([Message("user", (noise.getvalue(),))])
    wanted = {"temperature": 0.6, "top_p": 0.95, "top_k": 20, "presence_penalty": 1, "max_tokens": 8000}
    assert all(wanted.items() <= request.items() for request in endpoint.requests)
    assert seen[0] == noise.getvalue() != seen[1] and settings.teacher.exact_images


@pytest.mark.parametrize("colour", [(0, 0, 0), (0.7, 0, 0)])
def test_a_page_is_sent_in_half_its_bytes_and_its_small_print_reads_the_same(tmp_path, colour):
    import pymupdf

    rows = [f"Site {number} measured {number * 7919 % 1000}.{number * 31 % 97} units" for number in range(12)]
    with pymupdf.open() as pdf:
        page = pdf.new_page()
        page.draw_rect((10, 10, 200, 60), color=None, fill=(0.93,) * 3)
        page.insert_text((20, 20), "\n".join(rows), fontsize=6, lineheight=1.8, color=colour)
        prose = random.Random(0).choices(" ".join(rows).split(), k=900)
        assert page.insert_textbox((40, 180, 550, 800), " ".join(prose), fontsize=10, fontname="tiro") > 0
        pdf.save(tmp_path / "a.pdf")
    stored = Pdf(str(tmp_path / "a.pdf")).draw(1, load_settings().render).image
    kind, sent = compact(stored)
    assert kind == "image/png" and 2 * len(sent) < len(stored)
    image = Image.open(io.BytesIO(sent)).convert("RGB")
    assert np.ptp(np.asarray(image)[100, [400, 500], 0]) > 10  # the shading of a table stays
    image.crop((0, 0, 400, 320)).save(top := io.BytesIO(), "PNG")
    assert [line.text.replace(" ", "") for line in read_lines(top.getvalue())] == [row.replace(" ", "") for row in rows]


def test_gemini_is_asked_again_without_the_penalty_that_it_refuses():
    with ScriptedEndpoint([Refusal(400, "Penalty is not enabled for this model"), "Seven"]) as endpoint:
        open_chat(load_settings(["gpu"], [f"reader.base_url={endpoint.url}"]).reader).reply(ASK)
    assert ["presence_penalty" in request for request in endpoint.requests] == [True, False]


def test_a_line_separator_in_a_reply_ends_no_line():
    body = '{"choices": [{"finish_reason": "stop", "message": {"content": "a\u2028b"}}]}'
    assert reply_to(body.encode()).text == "a\u2028b"


def test_a_key_of_two_lines_is_refused_and_not_quoted(monkeypatch):
    monkeypatch.setenv("KEY", "secret\nlogin: me")
    with pytest.raises(UsageError, match=r"^\$KEY must hold the key alone, on one line\.$"):
        open_chat(load_settings([], ["reader.base_url=http://127.0.0.1:9", "reader.api_key_env=KEY"]).reader)
