"""A transformers model in this process. Threads take turns, one reply at a time."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from threading import Lock
from typing import Any

import llguidance
import llguidance.hf
import torch

from drpixel.config.chat import ChatSettings
from drpixel.errors import first_line
from drpixel.models.chat.forward_pass import VisionLanguageModel
from drpixel.models.chat.messages import (
    PLAIN,
    Cancelled,
    ChatError,
    ContextOverflow,
    Decoding,
    Grammar,
    Message,
    Reply,
    Usage,
)
from drpixel.models.chat.prefix_cache import PrefixCache, can_rewind
from drpixel.models.chat.template import Prompt


class LocalChat:
    def __init__(self, settings: ChatSettings, dtype: torch.dtype | None = None) -> None:
        self.settings = settings
        self.network = VisionLanguageModel(settings, dtype)
        self._prefixes = PrefixCache(self.network.context_tokens)
        self._lock = Lock()
        ends = self.network.model.generation_config.eos_token_id or []
        self._end_tokens = [self.network.template.end_of_turn[0], *([ends] if isinstance(ends, int) else ends)]

    def reply(self, messages: Sequence[Message], decoding: Decoding = PLAIN) -> Reply:
        prompt = self.network.template.encode(messages, think=decoding.constraint is None)
        wanted = decoding.max_tokens or self.settings.max_tokens
        context = self.network.context_tokens
        room = context - len(prompt.ids)
        if room < min(wanted, context // 8):
            raise ContextOverflow(
                f"The prompt has {len(prompt.ids)} tokens, which leaves {self.settings.model} "
                f"no room to reply within its {context}."
            )
        with self._lock, torch.inference_mode():
            try:
                return self._reply(prompt, decoding, min(wanted, room))
            except torch.OutOfMemoryError as error:
                self._prefixes = PrefixCache(context)
                raise ContextOverflow(f"The prompt does not fit in memory ({first_line(error)}).") from None

    def _reply(self, prompt: Prompt, decoding: Decoding, limit: int) -> Reply:
        self._check(decoding)
        network = self.network
        positions = network.positions(prompt)
        # The next turn repeats this prompt up to the end of its last message for certain.
        settled = len(prompt.ids) - prompt.ids[::-1].index(self._end_tokens[0])
        cached, cache = self._prefixes.take(prompt, settled)
        if cache is None:
            cache = network.new_cache()
        kept, start = cache, cached
        if not can_rewind(cache):
            network.read(prompt, positions, cached, settled, cache)
            cache, start = copy.deepcopy(cache), settled
        logits = network.read(prompt, positions, start, len(prompt.ids), cache)

        written: list[int] = []
        logprobs: list[float] = []
        choose = self._sampler(decoding, written, reasons=bool(prompt.opening))
        told = 0.0
        while True:
            self._check(decoding)
            token = choose(logits)
            written.append(token)
            if decoding.logprobs:
                logprobs.append(logits.log_softmax(-1)[token].item())
            tail = network.template.decode(written[-32:])
            ended = token in self._end_tokens or any(stop in tail for stop in decoding.stop)
            if any(closing in tail for closing in decoding.closings):
                said = Reply((prompt.opening + network.template.decode(written)).strip()).conclusion
                ended |= any(closing in said for closing in decoding.closings)
            if ended or len(written) == limit:
                break
            if decoding.watch and time.monotonic() > told + 0.05:
                decoding.watch.on_text((prompt.opening + network.template.decode(written)).strip().rstrip("\ufffd"))
                told = time.monotonic()
            logits = network.forward([token], positions[..., -1:] + len(written), cache)[0]
        self._prefixes.keep(prompt, written, kept)
        text = (prompt.opening + network.template.decode(written)).strip()
        return Reply(text, Usage(len(prompt.ids), len(written), cached), not ended, tuple(logprobs))

    def _check(self, decoding: Decoding) -> None:
        if decoding.watch and decoding.watch.cancel.is_set():
            raise Cancelled("The reply was cancelled.")

    def _sampler(self, decoding: Decoding, written: list[int], reasons: bool) -> Callable[[torch.Tensor], int]:
        """Picks each next token from its logits, within the constraint."""
        settings = self.settings
        if reasons and settings.temperature is None:  # decoded greedily, reasoning loops; these are Qwen's advice
            settings = replace(settings, temperature=0.6, top_p=settings.top_p or 0.95, top_k=settings.top_k or 20)
        temperature = settings.temperature if decoding.temperature is None else decoding.temperature
        random = torch.Generator()
        random.manual_seed(random.seed() if decoding.seed is None else decoding.seed)
        matcher = self._matcher(decoding)

        def choose(logits: torch.Tensor) -> int:
            logits = logits.cpu().index_fill(0, self._banned_tokens, -torch.inf)
            if matcher:
                allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
                logits = logits.masked_fill(allowed[: len(logits)] == 0, -torch.inf)
            logits[list(set(written))] -= settings.presence_penalty or 0
            if temperature:
                odds = _likeliest(logits / temperature, settings.top_k, settings.top_p)
                token = int(torch.multinomial(odds, 1, generator=random))
            else:
                token = int(logits.argmax())
            if matcher and (not matcher.consume_token(token) or matcher.is_error()):
                raise ChatError(f"The constraint cannot be met: {first_line(matcher.get_error())}.")
            return token

        return choose

    def _matcher(self, decoding: Decoding) -> Any:
        if (constraint := decoding.constraint) is None:
            return None
        if isinstance(constraint, Grammar):
            grammar = llguidance.LLMatcher.grammar_from_lark(constraint.lark)
        else:  # free whitespace lets a weak model pad for ever
            compact: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
            grammar = llguidance.LLMatcher.grammar_from_json_schema(constraint.schema, defaults=compact)
        return llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)

    @cached_property
    def _vocabulary(self) -> Any:
        size = self.network.model.config.get_text_config().vocab_size
        return llguidance.hf.from_tokenizer(self.network.template.processor.tokenizer, size, self._end_tokens[0])

    @cached_property
    def _banned_tokens(self) -> torch.Tensor:
        """The ids that a reply may never hold: the image token, which would stand for a missing image."""
        return torch.tensor([self.network.model.config.image_token_id])


def _likeliest(logits: torch.Tensor, top_k: int | None, top_p: float | None) -> torch.Tensor:
    """The odds of each token, with 0 beyond the best `top_k` and beyond the fewest that together have `top_p`."""
    best, tokens = logits.topk(min(top_k or len(logits), len(logits)), sorted=bool(top_p))
    odds = best.softmax(-1)
    return torch.zeros_like(logits).scatter(0, tokens, odds * (odds.cumsum(0) - odds < (top_p or 2)))
