"""From the rewards of sampled texts to the generator's loss.

`components` has the shape (tables, samples, rewards), with NaN where a reward does not apply to a text.
An `nll` holds one negative log-likelihood for each text, summed over its tokens.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.autograd.functional import jacobian

ADVANTAGES = ("leave_one_out", "greedy_baseline")


def total_reward(components: Tensor, weights: Tensor) -> Tensor:
    """Eq. 1: a text's reward is the weighted sum of its components, R = φ · C."""
    return components.nan_to_num(0.0) @ weights


def leave_one_out(components: Tensor, weights: Tensor) -> Tensor:
    """Each sample's reward less the mean reward of its table's other samples. This advantage is unbiased."""
    others = (~components.isnan()).sum(1, keepdim=True) - 1
    baseline = (components.nansum(1, keepdim=True) - components) / others.clamp(min=1)
    return total_reward((components - baseline) * (others > 0), weights)


def over_greedy_baseline(components: Tensor, baseline: Tensor, weights: Tensor) -> Tensor:
    """The authors' advantage: each sample's reward less that of the starting model's greedy text, and never below 0."""
    return total_reward(components - baseline[:, None], weights).clamp(min=0)


def policy_gradient_loss(nll: Tensor, advantages: Tensor, lengths: Tensor | None = None) -> Tensor:
    """REINFORCE's loss, -Σ advantage · log q(sample). Dividing by `lengths`, as the authors do, biases it."""
    # Samples that tie have advantages that are only rounding. At exactly 0 they need not be computed.
    advantages = advantages.where(~(advantages.abs() < 1e-12), 0)
    return (nll * (advantages if lengths is None else advantages / lengths)).sum()


def mixed_loss(policy_gradient: Tensor, cross_entropy: Tensor, pg_coef: float = 0.9, ce_coef: float = 0.1) -> Tensor:
    """The loss of the stages `rl` and `irl` (the paper's section 2.1 and appendix A.5).

    >>> mixed_loss(policy_gradient=torch.tensor(2.0), cross_entropy=torch.tensor(5.0))
    tensor(2.3000)
    """
    return pg_coef * policy_gradient + ce_coef * cross_entropy


def sequence_weights(loss: Callable[[Tensor], Tensor], count: int) -> list[float]:
    """How much each of `count` texts weighs in `loss`, which must be a weighted sum of their `nll`.

    A model that is told the weights beforehand can skip the texts that weigh nothing, and take the output layer's
    gradient a few tokens at a time, so that the logits of a whole batch never exist.

    >>> sequence_weights(lambda nll: 0.9 * nll[0] - 0.5 * nll[2], 3)
    [0.9, 0.0, -0.5]
    """
    at_0, at_1 = (jacobian(loss, torch.full((count,), nll, dtype=torch.float64)) for nll in (0, 1))
    if not at_0.allclose(at_1, equal_nan=True):
        raise ValueError("the loss must be a weighted sum of the texts' negative log-likelihoods")
    return at_0.tolist()
