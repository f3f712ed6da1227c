"""The three counterfactual credits of each search step.

With H_i the history through the results of step i, H_T all before the final turn, and l(H) the log-probability of
the answer as the next turn after H:

    search credit     ca_i = l(H_i) - l(H_{i-1})
    reasoning credit  ct_i = l(H_T) - l(H_T without the reasoning t_i)
    likelihood gain   g_i  = log p(a_i | H_{i-1}, t_i) - log p(a_i | H_{i-1}, an empty think block)
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch

from drpixel.agent.tags import write_thought
from drpixel.models.chat import Message
from drpixel.models.chat.forward_pass import VisionLanguageModel
from drpixel.models.chat.prefix_cache import can_rewind, shared_tokens
from drpixel.models.chat.template import ChatTemplate, Prompt
from drpixel.training.credit.weights import Credit
from drpixel.training.example import Example
from drpixel.training.token_sequences import as_messages, encode


@dataclass(frozen=True, eq=False)
class Term:
    """The summed log-probability of some tokens, given all before them."""

    prompt: Prompt
    scored: range


Scorer = Callable[[Sequence[Term]], dict[Term, float]]
"""The first term is l(H_T)."""


def credits(
    example: Example, pictures: Sequence[bytes], answer: str, template: ChatTemplate, score: Scorer, max_tokens: int
) -> list[Credit]:
    if not (places := example.searches):
        return []
    history = as_messages(example.messages[:-1], pictures)

    def answer_after(messages: Sequence[Message]) -> Term:
        prompt = encode(template, [*messages, _assistant_message(answer)], max_tokens)
        return Term(prompt, range(prompt.span(len(messages)).start, len(prompt.ids)))

    def call_after(place: int, thought: str, call: str) -> Term:
        prompt = encode(template, [*history[:place], _assistant_message(thought + call)], max_tokens)
        return Term(prompt, prompt.span(place, len(thought), len(thought + call.rstrip())))

    whole = answer_after(history)
    first_turn = next(place for place, message in enumerate(history) if message.role == "assistant")
    ends = [first_turn, *(place + 2 for place in places)]
    through = [whole if end == len(history) else answer_after(history[:end]) for end in ends]
    reasoned = {}
    for place in places:
        if (turn := example.messages[place]).reasons:
            call = turn.call.lstrip()
            reasoned[place] = (
                answer_after([*history[:place], _assistant_message(call), *history[place + 1 :]]),
                call_after(place, turn.content.removesuffix(call), call),
                call_after(place, write_thought(""), call),
            )

    log_p = score(list(dict.fromkeys([whole, *through, *(term for terms in reasoned.values() for term in terms)])))
    found = []
    for place, (before, after) in zip(places, pairwise(through), strict=True):
        reasoning = gain = None
        if place in reasoned:
            unreasoned, call_as_reasoned, call_outright = reasoned[place]
            reasoning, gain = log_p[whole] - log_p[unreasoned], log_p[call_as_reasoned] - log_p[call_outright]
        found.append(Credit(log_p[after] - log_p[before], reasoning, gain))
    return found


@torch.no_grad()
def from_shared_prefix(network: VisionLanguageModel, terms: Sequence[Term]) -> dict[Term, float]:
    """Scores all terms in one pass over the first term's tokens, branching off where each of them differs."""
    trunk = terms[0].prompt
    forks = {term: shared_tokens(trunk, term.prompt, term.scored.start - 1) for term in terms}
    positions, cache, read = network.positions(trunk), network.new_cache(), 0
    log_p = {}
    for term in sorted(terms, key=forks.__getitem__):
        network.read(trunk, positions, read, forks[term], cache)
        read = forks[term]
        branch = cache if can_rewind(cache) else copy.deepcopy(cache)
        log_p[term] = network.log_probability(term.prompt, read, term.scored, branch)
        if branch is cache:
            cache.crop(read - cache.get_seq_length())
    return log_p


def _assistant_message(text: str) -> Message:
    return Message("assistant", (text,))
