"""The pointer-generator's two recurrences, with their gradients written out.

Autograd would record a dozen small operations for each token, and take each weight's gradient a token at a time.
Tokens are ordered by time step, as in a `PackedSequence`: rows are sorted longest first, and `sizes[t]` reach step t.
Shapes: N tokens, R rows, S slots at most, H hidden size.
"""

from typing import Any

import torch
from torch import Tensor


class PackedGru(torch.autograd.Function):
    """Computes the states (N, H) of an `nn.GRU` from its projected inputs (N, 3H) and its first states (R, H)."""

    @staticmethod
    def forward(ctx: Any, projected: Tensor, first: Tensor, weight: Tensor, bias: Tensor, sizes: list[int]) -> Tensor:
        size, transposed = first.shape[1], weight.T.contiguous()
        gates, states = torch.empty_like(projected), projected.new_empty(len(projected), size)
        new, state, before = torch.empty_like(states), first, []
        parts = (gates, gates[:, : 2 * size], *gates.split(size, 1), *projected.split([2 * size, size], 1), new, states)
        for whole, both, reset, update, recalled, given, offered, fresh, out in _steps(parts, sizes):
            before.append(state[: len(out)])
            torch.addmm(bias, before[-1], transposed, out=whole)
            both.add_(given).sigmoid_()
            torch.addcmul(offered, reset, recalled, out=fresh).tanh_()
            state = torch.lerp(fresh, before[-1], update, out=out)
        ctx.sizes = sizes
        ctx.save_for_backward(gates, new, torch.cat(before), weight)
        return states

    @staticmethod
    def backward(ctx: Any, to_states: Tensor) -> tuple[Tensor | None, ...]:
        gates, new, before, weight = ctx.saved_tensors
        reset, update, recalled = gates.chunk(3, 1)
        # How each gate's input moves the state. Only the product with the state's gradient has to wait for the loop.
        by_new = new.square().neg_().add_(1).mul_(1 - update)
        to_gates = new.new_empty(len(new), 3, new.shape[1])
        torch.mul(by_new, reset, out=to_gates[:, 2])
        torch.sub(1, reset, out=to_gates[:, 0]).mul_(recalled).mul_(to_gates[:, 2])
        torch.sub(before, new, out=to_gates[:, 1]).mul_(update).mul_(1 - update)
        carried = new.new_zeros(ctx.sizes[0], new.shape[1])
        for own, gate, fresh, kept in reversed(_steps((to_states, to_gates, by_new, update), ctx.sizes)):
            total = carried[: len(own)].add_(own)
            gate.mul_(total[:, None])
            fresh.mul_(total)
            total.mul_(kept).addmm_(gate.flatten(1), weight)
        to_weight, to_bias = to_gates.flatten(1).T @ before, to_gates.sum(0).flatten()
        to_gates[:, 2] = by_new
        return to_gates.flatten(1), carried, to_weight, to_bias, None


class PackedCoverage(torch.autograd.Function):
    """Computes `SlotAttention`'s attention and coverage, both (N, S), from its queries (N, H).

    `real` (R, S) marks the slots that are not padding, and `keys` has one row for each of them.
    """

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, keys: Tensor, covered: Tensor, energy: Tensor, real: Tensor, sizes: list[int]
    ) -> tuple[Tensor, Tensor]:
        places, ends = real.flatten().nonzero()[:, 0], real.sum(1).cumsum(0).tolist()
        rows, counts = places // real.shape[1], [ends[size - 1] for size in sizes]
        attention = queries.new_empty(len(queries), real.shape[1])
        coverage, total = torch.empty_like(attention), queries.new_zeros(real.shape)
        scores, ctx.features = torch.full_like(total, -torch.inf), []
        for count, (query, given, before) in zip(counts, _steps((queries, attention, coverage), sizes), strict=True):
            before.copy_(total[: len(query)])
            features = query.index_select(0, rows[:count]).add_(keys[:count])
            features.addcmul_(before.take(places[:count])[:, None], covered).tanh_()
            scores.put_(places[:count], features @ energy)
            total[: len(query)] += torch.softmax(scores[: len(query)], 1, out=given)
            if any(ctx.needs_input_grad):
                ctx.features.append(features)
        ctx.sizes = sizes
        ctx.save_for_backward(attention, coverage, covered, energy, places, rows)
        return attention, coverage

    @staticmethod
    def backward(ctx: Any, to_attention: Tensor, to_coverage: Tensor) -> tuple[Tensor | None, ...]:
        attention, coverage, covered, energy, places, rows = ctx.saved_tensors
        to_queries, to_keys = energy.new_zeros(len(attention), len(energy)), energy.new_zeros(len(places), len(energy))
        to_covered, to_energy, slope = torch.zeros_like(energy), torch.zeros_like(energy), energy * covered
        carried = attention.new_zeros(ctx.sizes[0], attention.shape[1])  # the gradient of the coverage to come
        steps = _steps((attention, coverage, to_attention, to_coverage, to_queries), ctx.sizes)
        for given, before, to_given, to_before, to_query in reversed(steps):
            features, later = ctx.features.pop(), carried[: len(given)]
            count = len(features)
            weighted = (to_given + later).mul_(given)
            to_scores = weighted.addcmul_(given, weighted.sum(1, keepdim=True), value=-1).take(places[:count])
            to_energy.addmv_(features.T, to_scores)
            # The gradient at the input of tanh, but for the factor `energy`, which is the same for every step.
            inner = features.square_().neg_().add_(1).mul_(to_scores[:, None])
            to_keys[:count] += inner
            to_query.index_add_(0, rows[:count], inner)
            to_covered.addmv_(inner.T, before.take(places[:count]))
            later.add_(to_before).put_(places[:count], inner @ slope, accumulate=True)
        return to_queries.mul_(energy), to_keys.mul_(energy), to_covered * energy, to_energy, None, None


def _steps(tensors: tuple[Tensor, ...], sizes: list[int]) -> list[tuple[Tensor, ...]]:
    return list(zip(*(tensor.split(sizes) for tensor in tensors), strict=True))
