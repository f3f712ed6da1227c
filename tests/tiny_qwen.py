"""Tiny Qwen3-VL and Qwen3.5 models with random weights, saved as the hub would serve them.

The tokenizer is byte-level BPE with Qwen's special tokens. The Qwen3.5 template has the habits of the real
one: it trims messages, drops the reasoning of turns before the last user message unless `preserve_thinking`
is set, and opens `<think>` in the generation prompt. The Qwen3-VL one, like Instruct's, does none of that.
"""

from pathlib import Path

SPECIAL = [
    "<|endoftext|>",
    "<|im_start|>",
    "<|im_end|>",
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
    "<|video_pad|>",
]

_CONTENT = r"""
{%- macro body(message) %}
  {%- if message.content is string %}{{ message.content }}
  {%- else %}{% for part in message.content %}
    {%- if part.type == 'text' %}{{ part.text }}
    {%- else %}{{ '<|vision_start|><|image_pad|><|vision_end|>' }}{% endif %}
  {%- endfor %}{% endif %}
{%- endmacro %}"""

INSTRUCT_TEMPLATE = (
    _CONTENT
    + r"""
{%- for message in messages %}
  {{- '<|im_start|>' + message.role + '\n' + body(message) + '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"""
)

THINKING_TEMPLATE = (
    _CONTENT
    + r"""
{%- set asked = namespace(at=-1) %}
{%- for message in messages %}{% if message.role == 'user' %}{% set asked.at = loop.index0 %}{% endif %}
{%- endfor %}
{%- if asked.at < 0 %}{{ raise_exception('There is no user message.') }}{% endif %}
{%- for message in messages %}
  {%- set text = body(message) | trim %}
  {{- '<|im_start|>' + message.role + '\n' }}
  {%- if message.role == 'assistant' %}
    {%- set thought = text.split('</think>')[0].split('<think>')[-1] if '</think>' in text else '' %}
    {%- if preserve_thinking or loop.index0 > asked.at %}
      {{- '<think>\n' + (message.reasoning_content or thought) | trim + '\n</think>\n\n' }}
    {%- endif %}
    {{- text.split('</think>')[-1].lstrip('\n') }}
  {%- else %}{{ text }}{% endif %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
  {{- '<|im_start|>assistant\n<think>\n' }}
  {%- if enable_thinking is false %}{{ '\n</think>\n\n' }}{% endif %}
{%- endif %}"""
)

# Enough text for merges that cross tag and line boundaries, as the real vocabulary's do.
_SAMPLE = (
    'user\nassistant\nsystem\n\n<call_tool name="search_page">the page of the paper</call_tool>\n\n'
    "<answer>The answer is in the table.</answer>\n<tool_output>\n<page id=P0_1 doc=paper page=2>\n</page>\n"
    "</tool_output> Search for the question, then read the figure on that page.\n"
)
_VISION = {
    "depth": 2,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_heads": 2,
    "out_hidden_size": 64,
    "num_position_embeddings": 64,
}
_TEXT = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 32768,
    "initializer_range": 0.1,  # large enough for a wrong position or a missing token to show in the logits
}
_ROPE = {"rope_type": "default", "rope_theta": 10000.0, "mrope_interleaved": True}


def tiny_qwen3_vl(folder: Path) -> Path:
    from transformers import Qwen3VLConfig

    text = {"num_hidden_layers": 2, "rope_parameters": _ROPE | {"mrope_section": [4, 2, 2]}}
    return _save(folder, Qwen3VLConfig, text, {"deepstack_visual_indexes": [0, 1]}, INSTRUCT_TEMPLATE)


def tiny_qwen3_5(folder: Path) -> Path:
    from transformers import Qwen3_5Config

    text = {
        "num_hidden_layers": 2,
        "layer_types": ["linear_attention", "full_attention"],
        "linear_key_head_dim": 16,
        "linear_value_head_dim": 16,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "rope_parameters": _ROPE | {"mrope_section": [2, 1, 1], "partial_rotary_factor": 0.5},
    }
    return _save(folder, Qwen3_5Config, text, {}, THINKING_TEMPLATE)


def _save(folder, config_class, text, vision, template):
    import torch
    import transformers

    tokenizer = _tokenizer()
    token = tokenizer.convert_tokens_to_ids
    ends = {"eos_token_id": token("<|im_end|>"), "pad_token_id": token("<|endoftext|>")}
    config = config_class(
        text_config=_TEXT | text | ends | {"vocab_size": len(tokenizer) + 13},  # padded, as the real one is
        vision_config=_VISION | vision,
        image_token_id=token("<|image_pad|>"),
        video_token_id=token("<|video_pad|>"),
        vision_start_token_id=token("<|vision_start|>"),
        vision_end_token_id=token("<|vision_end|>"),
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    pixels = {"patch_size": 16, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    transformers.Qwen3VLProcessor(
        image_processor=transformers.Qwen2VLImageProcessor(
            size={"shortest_edge": 4096, "longest_edge": 16_777_216}, **pixels
        ),
        video_processor=transformers.Qwen3VLVideoProcessor(**pixels),
        tokenizer=tokenizer,
        chat_template=template,
    ).save_pretrained(folder)
    return Path(folder)


def _tokenizer():
    import json

    from tokenizers import AddedToken, pre_tokenizers, trainers
    from transformers import Qwen2Tokenizer

    learner = Qwen2Tokenizer().backend_tokenizer
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=400, initial_alphabet=alphabet, show_progress=False)
    learner.train_from_iterator([_SAMPLE], trainer)
    learnt = json.loads(learner.to_str())["model"]
    tokenizer = Qwen2Tokenizer(vocab=learnt["vocab"], merges=[tuple(pair) for pair in learnt["merges"]])
    tokenizer.add_special_tokens({"eos_token": "<|im_end|>", "extra_special_tokens": SPECIAL})
    tokenizer.add_tokens([AddedToken(tag, normalized=False) for tag in ("<think>", "</think>")])
    return tokenizer
