"""Faster forms of the layers that the fast paths share: linear layers, embeddings, dropout, GELU and attention."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

Project = Callable[[Any, Tensor], Tensor]  # applies a linear layer, or an adapter around one, to its input

_SMALL_BATCH = range(5, 49)
# Transformers spells this GELU out in eight operations, each of which keeps a tensor for the backward pass.
_fused_gelu = partial(nn.functional.gelu, approximate="tanh")


def call(layer: Any, inputs: Tensor) -> Tensor:
    return layer(inputs)


class SmallBatchLinear:
    """Applies linear layers during decoding, when there is one token a text and the weights do not change.

    For a small batch, a CPU's `x @ W.T` spends most of its time in rearranging W, and `W @ x.T` does not.
    """

    def __init__(self) -> None:
        self._weights: dict[nn.Module, Tensor] = {}

    def __call__(self, layer: Any, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        suits = inputs.is_cpu and len(rows) in _SMALL_BATCH and not torch.is_autocast_enabled("cpu")
        if not suits or type(layer) not in (nn.Linear, Conv1D):
            return layer(inputs)
        if layer not in self._weights:
            self._weights[layer] = layer.weight.T.contiguous() if type(layer) is Conv1D else layer.weight
        outputs = (self._weights[layer] @ rows.T).T.contiguous().view(*inputs.shape[:-1], -1)
        return outputs if layer.bias is None else outputs.add_(layer.bias)


def speed_up(model: Any, project: Project | None) -> None:
    """Give a model this module's layers in place of its own. It must be a copy, since that is never undone."""
    head = model.get_output_embeddings()
    for module in model.modules():
        if type(module) is nn.Dropout:
            module.forward = partial(dropout, rate=rate_of(module))  # type: ignore[method-assign]
        elif type(module) is NewGELUActivation:
            module.forward = _fused_gelu
        elif isinstance(module, nn.Embedding):
            module.sparse = module.sparse or _is_tied_on_cpu(module, head)
        elif project and type(module) in (nn.Linear, Conv1D):
            module.forward = partial(project, copy.copy(module))


def is_hooked(module: nn.Module) -> bool:
    """Torch has no public way to ask whether a module has forward hooks."""
    return bool(module._forward_hooks or module._forward_pre_hooks)


def activate(layer: nn.Module, inputs: Tensor) -> Tensor:
    return _fused_gelu(inputs) if type(layer) is NewGELUActivation else layer(inputs)


def _is_tied_on_cpu(embedding: nn.Embedding, head: nn.Module) -> bool:
    """Such an embedding's gradient can be sparse: its few rows are added to the output layer's dense gradient."""
    return type(head) is nn.Linear and embedding.weight is head.weight and head.weight.is_cpu


def embed(layer: Any, tokens: Tensor, head: nn.Linear) -> Tensor:
    if type(layer) is nn.Embedding and _is_tied_on_cpu(layer, head) and not is_hooked(layer):
        return nn.functional.embedding(tokens, layer.weight, layer.padding_idx, sparse=True)
    return layer(tokens)


def dropout(inputs: Tensor, rate: float) -> Tensor:
    """Dropout that draws 16 random bits a value. On a CPU, torch's draws take longer than the products around them."""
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


def soft_cap(scores: Tensor, cap: float | None) -> Tensor:
    return scores if cap is None else (scores / cap).tanh() * cap


def attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, scale: float, rate: float, cap: float | None = None
) -> Tensor:
    """Attention on (rows, heads, width, size), with dropout at `rate`. Without a `bias` to add, it is causal."""
    # No fused kernel has a soft cap, and the CPU's has neither dropout nor a gradient for the bias.
    if cap is None and not (query.is_cpu and (rate or (bias is not None and bias.requires_grad))):
        mask = None if bias is None else bias.to(query.dtype)
        return nn.functional.scaled_dot_product_attention(query, key, value, mask, rate, bias is None, scale=scale)
    if bias is None:
        bias = query.new_full((query.shape[2],) * 2, -torch.inf).triu(1)
    scores = soft_cap((query if scale == 1 else query * scale) @ key.mT, cap).add_(bias)
    return dropout(scores.softmax(-1), rate) @ value


def run_block(block: Any, work: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """`work(block, *arguments)`, with activation checkpointing if the block has it switched on."""
    if block.gradient_checkpointing and block.training and torch.is_grad_enabled():
        return checkpoint(work, block, *arguments, use_reentrant=False)
    return work(block, *arguments)
