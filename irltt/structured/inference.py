"""Find outputs of low energy by gradient descent.

Shapes: B examples, V variables in an output, and K values that a variable can take.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Energy = Callable[[Tensor], Tensor]  # from a distribution for each variable (B, V, K) to (B,)


def descend(energy: Energy, start: Tensor, steps: int, step_size: float, noise: float = 0.0) -> list[Tensor]:
    """Descend the energy from the logits `start`, and return the distributions y after each step (the iterates).

        y = softmax(logits)
        logits <- logits - step_size · ∂E/∂y + N(0, noise²)

    The gradient is taken with respect to the probabilities but applied to the logits, so it does not vanish as they
    saturate. No gradient flows back through the iterates.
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
    """A softmax over the values that avoids two things a CPU is slow at: a short last axis, and denormal numbers."""
    probabilities = logits.mT.softmax(1).mT if logits.shape[2] < 16 else logits.softmax(2)
    return probabilities.clamp(min=1e-12).contiguous()
