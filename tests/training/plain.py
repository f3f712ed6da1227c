"""The method as it is defined, with nothing shared: the yardstick of the tests, and the baseline of the benchmarks."""

import torch

from drpixel.models.chat import Message
from drpixel.training.credit.weights import Credit


def model_inputs(network, prompts):
    """A padded batch, with pixels for the model to encode and positions for it to work out."""
    width = max(len(prompt.ids) for prompt in prompts)
    pad = network.template.processor.tokenizer.pad_token_id
    ids = torch.tensor([prompt.ids + [pad] * (width - len(prompt.ids)) for prompt in prompts])
    inputs = {"input_ids": ids, "attention_mask": torch.arange(width) < torch.tensor([[len(p.ids)] for p in prompts])}
    pixels = [network.template.pixels(image.png) for prompt in prompts for image in prompt.images]
    tiled = hasattr(network.template.processor, "image_seq_len")
    for name in pixels[0] if pixels else ():
        inputs[name] = torch.cat([one[name] for one in pixels], dim=int(tiled))
    if not tiled:
        inputs["mm_token_type_ids"] = (ids == network.model.config.image_token_id).int()
    return {name: value.to(network.device) for name, value in inputs.items()}


@torch.no_grad()
def plain_credits(network, messages, answer):
    """`messages` are system, question, then a search and its result for each step. One pass a term."""
    template = network.template

    def log_p(history, lead, scored, with_end):
        prompt = template.encode([*history, Message("assistant", (lead + scored,))], for_reply=False)
        logits = network.model(**model_inputs(network, [prompt]), use_cache=False).logits[0].float().log_softmax(-1)
        tokens = prompt.span(len(history), len(lead))
        assert template.decode(prompt.ids[tokens.start : tokens.stop]).strip() == scored
        return sum(
            logits[at - 1, prompt.ids[at]].item()
            for at in range(tokens.start, len(prompt.ids) if with_end else tokens.stop)
        )

    after = [log_p(messages[:end], "", answer, True) for end in range(2, len(messages) + 1, 2)]
    credits = []
    for step, place in enumerate(range(2, len(messages), 2)):
        thought, tag, call = messages[place].text.partition("<call_tool")
        reasoning = gain = None
        if thought:
            bare = [*messages[:place], Message("assistant", (tag + call,)), *messages[place + 1 :]]
            reasoning = after[-1] - log_p(bare, "", answer, True)
            reasoned, outright = (
                log_p(messages[:place], lead, tag + call, False) for lead in (thought, "<think>\n\n</think>\n\n")
            )
            gain = reasoned - outright
        credits.append(Credit(after[step + 1] - after[step], reasoning, gain))
    return credits
