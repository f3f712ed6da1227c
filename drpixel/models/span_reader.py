"""A small extractive model, which marks the words of a passage that answer a question, or finds that none do."""

from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any

from drpixel.models.loading import loading, model_folder

_LONGEST_SPAN = 16  # tokens
_lock = Lock()


@dataclass(frozen=True)
class Span:
    text: str
    probability: float  # against all other spans, and against there being no answer


def best_span(model_name: str, question: str, passage: str) -> Span:
    """`model_name` is a model trained on SQuAD 2.0. It reads the passage's first 512 tokens, on the CPU."""
    import torch

    with _lock, torch.inference_mode():
        tokenizer, model = _load(model_name)
        options = {"truncation": True, "max_length": 512, "split_special_tokens": True, "return_offsets_mapping": True}
        tokens = tokenizer(question, passage, return_tensors="pt", **options)
        offsets, output = tokens.pop("offset_mapping")[0], model(**tokens)
    # The first token stands for "no answer", so it takes its share of the probability, but is no span.
    allowed = torch.tensor([not place or part == 1 for place, part in enumerate(tokens.sequence_ids())])
    starts, ends = (
        one[0].masked_fill(~allowed, -torch.inf).softmax(-1) for one in (output.start_logits, output.end_logits)
    )
    spans = torch.outer(starts, ends).triu().tril(_LONGEST_SPAN - 1)[1:]  # [start - 1, end]
    start, end = divmod(int(spans.argmax()), len(ends))
    return Span(" ".join(passage[offsets[start + 1][0] : offsets[end][1]].split()), float(spans[start, end]))


@cache
def _load(name: str) -> tuple[Any, Any]:
    import transformers

    transformers.logging.disable_progress_bar()
    with loading(name):
        folder = model_folder(name)
        model = transformers.AutoModelForQuestionAnswering.from_pretrained(folder)
        return transformers.AutoTokenizer.from_pretrained(folder), model.eval()
