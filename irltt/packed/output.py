"""Computes a linear output layer in parts, so that the logits of a whole batch are never in memory.

Shapes: `states` is (N, hidden), `weight` is (vocabulary, hidden), and `targets` and `factors` are (N,).
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

_LOGITS_AT_ONCE = {"cpu": 2**24, "accelerator": 2**26}
_LEAST_LOG_PROBABILITY = -40.0  # far below rounding; smaller ones end as denormal numbers, which stall a CPU


def _at_once(states: Tensor) -> int:
    return _LOGITS_AT_ONCE["cpu" if states.is_cpu else "accelerator"]


def _chunks(states: Tensor, weight: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Yield slices of the rows with their log-probabilities. Each overwrites the one before it."""
    size = -(-len(states) // -(-len(states) * len(weight) // _at_once(states)))
    buffer = states.new_empty(size, len(weight))
    for start in range(0, len(states), size):
        rows = slice(start, start + size)
        logits = torch.mm(states[rows], weight.T, out=buffer[: len(states[rows])]).float()
        yield rows, torch.log_softmax(logits, -1, out=logits)


def _for_products(*tensors: Tensor) -> list[Tensor]:
    """Cast to autocast's type, since autocast itself skips products that write into a buffer."""
    device = tensors[-1].device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else tensors[-1].dtype
    return [tensor.to(dtype) for tensor in tensors]


@torch.no_grad()
def log_probs(states: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
    """Each target's log-probability (N,). The vocabulary is taken in parts, so that each weight is read once."""
    size = max(1, _at_once(states) // 16 // len(states))
    states, weight = _for_products(states, weight)
    totals = torch.stack([(states @ part.T).float().logsumexp(1) for part in weight.split(size)]).logsumexp(0)
    return (states.float() * weight[targets].float()).sum(1) - totals


def weighted_nll(states: Tensor, weight: Tensor, targets: Tensor, factors: Tensor) -> Tensor:
    """`-Σ factor · log p(target)`. Its backward pass can run only once."""
    return _WeightedNll.apply(states, weight, targets, factors)


class _WeightedNll(torch.autograd.Function):
    """The factors are known beforehand, so each chunk's gradient is taken at once and no logit is computed twice."""

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, targets: Tensor, factors: Tensor) -> Tensor:
        loss, to_states = factors.new_zeros(()), torch.empty_like(states)
        to_weight = torch.zeros_like(weight) if ctx.needs_input_grad[1] else None
        ctx.unit = factors.abs().max().clamp(min=1e-30)  # taken out until the end, or fp16 would underflow
        scaled = states * (factors / ctx.unit)[:, None]
        scaled, states, weight = _for_products(scaled, states, weight)
        for rows, part in _chunks(states, weight):
            loss -= (part.gather(1, targets[rows, None])[:, 0] * factors[rows]).sum()
            errors = part.clamp_(min=_LEAST_LOG_PROBABILITY).exp_()
            errors = errors.scatter_(1, targets[rows, None], -1.0, reduce="add").to(weight.dtype)
            to_states[rows] = (errors @ weight) * factors[rows, None]
            if to_weight is not None and to_weight.dtype == errors.dtype:
                to_weight.addmm_(errors.T, scaled[rows])
            elif to_weight is not None:
                to_weight += errors.T @ scaled[rows]
        ctx.gradients = [to_states, to_weight]
        return loss

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        to_states, to_weight = ctx.gradients
        del ctx.gradients  # so that autograd can add to them in place
        return to_states.mul_(outer), None if to_weight is None else to_weight.mul_(outer * ctx.unit), None, None
