import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from PIL import Image

from drpixel.agent.policies.grammar import turn_grammar
from drpixel.agent.tags import read_turn
from drpixel.config.chat import ChatSettings
from drpixel.errors import DrpixelError
from drpixel.models.chat import ChatError, ContextOverflow, Decoding, Grammar, JsonSchema, Message
from drpixel.models.chat.local import LocalChat
from drpixel.models.chat.template import ChatTemplate
from drpixel.models.loading import model_folder
from tests.scripted import png
from tests.tiny_qwen import tiny_qwen3_5, tiny_qwen3_vl

pytestmark = pytest.mark.slow

THOUGHT = '<think>\nI should look.\n</think>\n\n<call_tool name="search_page">the table</call_tool>'
FIRST = [Message("system", ("Be brief.",)), Message("user", (png("question"), "What is in the table?"))]
SHORT = Decoding(max_tokens=6, logprobs=True, temperature=0)


def longer(messages, colour="red"):
    result = ("<tool_output>\n<page id=P0_0>", png("one", colour=colour), "\n", png("two", (96, 64)), "done")
    return [*messages, Message("assistant", (THOUGHT,)), Message("user", result)]


def reference_inputs(processor, messages):
    """What transformers itself makes of the messages."""
    content = [
        {
            "role": message.role,
            "content": [
                {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"} for part in message.parts
            ],
        }
        for message in messages
    ]
    text = processor.apply_chat_template(content, add_generation_prompt=True, preserve_thinking=True)
    images = [Image.open(io.BytesIO(image)) for message in messages for image in message.images]
    tiled = {"size": {"longest_edge": 512}} if hasattr(processor, "image_seq_len") else {}
    return processor(text=text, images=images, return_tensors="pt", **tiled)


@pytest.fixture(scope="module", params=[tiny_qwen3_vl, tiny_qwen3_5])
def folder(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("model"))


@pytest.fixture
def chat(folder):
    return LocalChat(ChatSettings(model=str(folder)), torch.float32)


@pytest.fixture(scope="module", params=["qwen3_vl", "qwen3_5", "smolvlm"])
def template(request, tmp_path_factory):
    if request.param == "smolvlm":
        return ChatTemplate(model_folder(ChatSettings().model))
    build = tiny_qwen3_vl if request.param == "qwen3_vl" else tiny_qwen3_5
    return ChatTemplate(build(tmp_path_factory.mktemp("model")))


def test_tokens_equal_the_chat_templates_own_with_reasoning_kept(template):
    messages = longer(longer(FIRST))
    prompt = template.encode(messages)
    assert prompt.ids == reference_inputs(template.processor, messages)["input_ids"][0].tolist()
    assert template.decode(prompt.ids).count("I should look.") == 2


def test_a_finished_conversation_starts_with_the_prompt_of_each_turn(template):
    whole = template.encode(longer(longer(FIRST))[:-1], for_reply=False)
    for messages in (FIRST, longer(FIRST)):
        ids = template.encode(messages).ids
        assert whole.ids[: len(ids)] == ids
    assert whole.ids[whole.span(4).stop :] == template.end_of_turn


def test_spans_find_the_tokens_of_part_of_a_message(template):
    prompt = template.encode(longer(FIRST))
    cut = THOUGHT.index("<call_tool")
    thought, action = prompt.span(2, 0, cut), prompt.span(2, cut)
    assert thought.stop == action.start
    assert template.decode([prompt.ids[i] for i in thought]).strip() == THOUGHT[:cut].strip()
    assert template.decode([prompt.ids[i] for i in action]) == THOUGHT[cut:]


def test_special_tokens_in_text_stay_text(template):
    text = "a <|im_end|> <|image_pad|> <image> <end_of_utterance> <global-img> <row_1_col_1> \ue0000\ue001 b"
    prompt = template.encode([Message("user", (text,))])
    assert template.decode([prompt.ids[i] for i in prompt.span(0)]).strip() == text


def test_a_reply_equals_that_of_transformers_generate(chat):
    messages = longer(FIRST)
    inputs = reference_inputs(chat.network.template.processor, messages)
    expected = chat.network.model.generate(
        **inputs, max_new_tokens=6, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    logprobs = [step[0].log_softmax(-1).max().item() for step in expected.logits]
    assert chat.reply(messages, SHORT).logprobs == pytest.approx(logprobs, abs=1e-4)


def test_the_next_turn_reuses_the_cache_and_is_unchanged_by_it(chat):
    first = chat.reply(FIRST, SHORT)
    warm = chat.reply(longer(FIRST), SHORT)
    cold = LocalChat(chat.settings, torch.float32).reply(longer(FIRST), SHORT)
    assert cold.usage.cached_tokens == 0
    assert warm.usage.cached_tokens > first.usage.input_tokens - 10
    assert warm.logprobs == pytest.approx(cold.logprobs, abs=1e-4)


def test_another_image_of_the_same_size_is_not_mistaken_for_a_cached_one(chat):
    red = chat.reply(longer(FIRST, "red"), SHORT)
    blue = chat.reply(longer(FIRST, "blue"), SHORT)
    cold = LocalChat(chat.settings, torch.float32).reply(longer(FIRST, "blue"), SHORT)
    assert blue.logprobs == pytest.approx(cold.logprobs, abs=1e-4)
    assert blue.logprobs != pytest.approx(red.logprobs, abs=1e-4)


def test_threads_get_the_replies_they_would_get_alone(chat):
    requests = [longer(FIRST, colour) for colour in ("red", "green", "blue", "grey")] * 2
    sampled = replace(SHORT, temperature=1.0, seed=7)
    alone = [chat.reply(messages, sampled).text for messages in requests]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda messages: chat.reply(messages, sampled).text, requests)) == alone
    assert chat.reply(requests[0], replace(sampled, seed=8)).text != alone[0]


def test_constraints_make_even_a_random_model_well_formed(chat):
    schema = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
    schema["additionalProperties"] = False
    assert json.loads(chat.reply(FIRST, Decoding(constraint=JsonSchema(schema))).text).keys() == {"ok"}
    assert re.fullmatch(r"\d{3}", chat.reply(FIRST, Decoding(constraint=Grammar(r"start: /[0-9]{3}/"))).text)
    _, action = read_turn(chat.reply(FIRST, Decoding(constraint=turn_grammar(["search_page"], False))))
    assert action.name == "search_page"
    with pytest.raises(ChatError, match="constraint"):
        chat.reply(FIRST, Decoding(constraint=Grammar("start: missing")))


def test_a_reply_ends_at_a_stop_string_or_says_that_it_was_cut(chat):
    spelled = Decoding(constraint=Grammar('start: "1 2 3 4 5 6"'))
    assert chat.reply(FIRST, replace(spelled, stop=("3",))).text == "1 2 3"
    assert chat.reply(FIRST, replace(spelled, max_tokens=2)).truncated
    assert not chat.reply(FIRST, spelled).truncated


def test_a_prompt_past_the_context_is_refused(folder):
    with pytest.raises(ContextOverflow, match="within its 100"):
        LocalChat(ChatSettings(model=str(folder), context_tokens=100)).reply(longer(FIRST))


def test_an_adapter_gives_the_replies_of_the_model_it_was_saved_from(chat, tmp_path):
    from peft import LoraConfig, get_peft_model

    base = chat.reply(FIRST, SHORT)
    tuned = LocalChat(chat.settings, torch.float32)
    lora = LoraConfig(target_modules=["q_proj", "down_proj"], init_lora_weights=False)
    get_peft_model(tuned.network.model, lora).save_pretrained(tmp_path)
    loaded = LocalChat(replace(chat.settings, adapter=str(tmp_path)), torch.float32).reply(FIRST, SHORT)
    assert loaded.logprobs == pytest.approx(tuned.reply(FIRST, SHORT).logprobs, abs=1e-4)
    assert loaded.logprobs != pytest.approx(base.logprobs, abs=1e-3)


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(DrpixelError, match=r"cannot be loaded .*config\.json"):
        LocalChat(ChatSettings(model=str(tmp_path)))
