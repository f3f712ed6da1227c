"""Faster attention and dropout for CPUs, where torch's own take most of a small model's training time."""

from typing import Any

import torch

_QUERIES = 64  # at a time, so that their scores stay in the processor's cache


def blocked_attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: None, scaling: float, **_: Any
) -> tuple[torch.Tensor, None]:
    """Causal attention of one sequence, as transformers calls it: [1, head, token, dimension].

    Torch's fused kernel gains nothing from bfloat16, and beside a cache it scores the masked tokens too.
    """
    groups, seen = key.shape[1], key.shape[2] - query.shape[2]
    future = torch.full((_QUERIES, _QUERIES), -torch.inf, dtype=value.dtype).triu(1)
    query, key, value = (query[0] * scaling).to(value.dtype), key[0].to(value.dtype).contiguous(), value[0].contiguous()
    outputs = []
    for block in query.split(_QUERIES, dim=1):
        heads, count, size = block.shape
        seen += count
        scores = block.reshape(groups, -1, size) @ key[:, :seen].mT  # [group, its heads x query, key]
        scores.data.view(heads, count, seen)[..., -count:] += future[:count, :count]  # a constant needs no gradient
        outputs.append((scores.softmax(-1) @ value[:, :seen]).view(heads, count, -1))
    return torch.cat(outputs, dim=1).transpose(0, 1)[None], None


class Dropout(torch.nn.Dropout):
    """Dropout that draws four decisions from each random number, where torch draws one."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return values
        draws = torch.empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
        kept = draws[: values.numel()].view(values.shape) >= int(self.p * 2**16) - 2**15
        return values * kept.to(values.dtype).mul_(1 / (1 - self.p))
