"""Small pieces that the fast paths share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers.pytorch_utils import Conv1D

Project = Callable[[Any, Tensor], Tensor]  # apply a linear layer, which may be an adapter's

_FEW_ROWS = range(5, 49)


def call(layer: Any, inputs: Tensor) -> Tensor:
    return layer(inputs)


class FewRows:
    """A `Project` for one token a text, with fixed weights.

    For a few rows a CPU's `x @ W.T` spends most of its time in rearranging W, and `W @ x.T` does not.
    """

    def __init__(self) -> None:
        self._turned: dict[nn.Module, Tensor] = {}

    def __call__(self, layer: Any, inputs: Tensor) -> Tensor:
        suits = inputs.is_cpu and len(inputs) in _FEW_ROWS and not torch.is_autocast_enabled("cpu")
        if not suits or type(layer) not in (nn.Linear, Conv1D):
            return layer(inputs)
        if layer not in self._turned:
            self._turned[layer] = layer.weight.T.contiguous() if type(layer) is Conv1D else layer.weight
        outputs = (self._turned[layer] @ inputs.T).T.contiguous()
        return outputs if layer.bias is None else outputs.add_(layer.bias)


def embed(layer: Any, tokens: Tensor, head: nn.Linear) -> Tensor:
    """Tied to the output layer, an embedding adds its few rows to that gradient, and needs no matrix of its own."""
    if type(layer) is nn.Embedding and layer.weight is head.weight and tokens.is_cpu and not layer._forward_hooks:
        return nn.functional.embedding(tokens, layer.weight, layer.padding_idx, sparse=True)
    return layer(tokens)


def dropout(inputs: Tensor, rate: float) -> Tensor:
    """On a CPU, torch's own draws take longer than the products around them. These use 16 random bits each."""
    dropped = round(rate * 2**16)
    if not inputs.is_cpu or not 0 < dropped < 2**16:
        return nn.functional.dropout(inputs, rate) if rate else inputs
    # Seeded from torch, whose state is what checkpoints save and restore.
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-inputs.numel() // 4)).view(np.uint16)
    kept = torch.from_numpy((bits[: inputs.numel()] >= dropped).view(np.uint8)).view(inputs.shape)
    return inputs * kept.to(inputs.dtype).mul_(2**16 / (2**16 - dropped))


def rate_of(layer: nn.Dropout) -> float:
    return layer.p if layer.training else 0.0


def drop(layer: nn.Dropout, inputs: Tensor) -> Tensor:
    return dropout(inputs, rate_of(layer))


def attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, scale: float, rate: float) -> Tensor:
    """On (rows, heads, width, size). Without a `bias` it is causal."""
    if not query.is_cpu or not (rate or (bias is not None and bias.requires_grad)):
        mask = None if bias is None else bias.to(query.dtype)
        return nn.functional.scaled_dot_product_attention(query, key, value, mask, rate, bias is None, scale=scale)
    # The CPU's fused kernel has neither dropout nor a gradient for the bias.
    if bias is None:
        bias = query.new_full((query.shape[2],) * 2, -torch.inf).triu(1)
    scores = ((query if scale == 1 else query * scale) @ key.mT).add_(bias)
    return dropout(scores.softmax(-1), rate) @ value


def run_block(block: Any, work: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """`work(block, *arguments)`, with activation checkpointing if the block has it switched on."""
    if block.gradient_checkpointing and block.training and torch.is_grad_enabled():
        return checkpoint(work, block, *arguments, use_reentrant=False)
    return work(block, *arguments)
