"""Find outputs of low energy by gradient descent. Shapes: B examples, V variables, K values."""

from collections.abc import Callable

import torch
from torch import Tensor

Energy = Callable[[Tensor], Tensor]  # from a distribution for each variable (B, V, K) to (B,)


def descend(energy: Energy, start: Tensor, steps: int, step_size: float, noise: float = 0.0) -> list[Tensor]:
    """The distributions after each step, from the logits `start`. No gradient flows through them.

    The gradient is that of the probabilities, and is applied to the logits, so it does not fade as they saturate.
    """
    logits, iterates = start, [_softmax(start)]
    for _ in range(steps):
        outputs = iterates[-1].detach().requires_grad_()
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(energy(outputs).sum(), outputs)
        logits = logits - step_size * gradient
        if noise:
            logits = logits + noise * torch.randn_like(logits)
        iterates.append(_softmax(logits))
    return iterates[1:]


def _softmax(logits: Tensor) -> Tensor:
    """A CPU is slow along a short last axis, and slower still with the denormal numbers of a saturated softmax."""
    probabilities = logits.mT.softmax(1).mT if logits.shape[2] < 16 else logits.softmax(2)
    return probabilities.clamp(min=1e-12).contiguous()
