"""From the rewards of sampled texts to their weights in the generator's loss.

`components` has the shape (tables, samples, rewards), with NaN where a reward does not apply to a text.
"""

import torch
from torch import Tensor

ADVANTAGES = ("leave_one_out", "greedy_baseline", "best_sample")


def filled(components: Tensor) -> Tensor:
    """The one rule for a missing score: it is the mean of the texts that it is compared with.

    So it neither helps nor harms. If none of those texts has one, the reward does not count.

    >>> filled(torch.tensor([[1, torch.nan], [3, torch.nan], [torch.nan, torch.nan]])).tolist()
    [[1.0, 0.0], [3.0, 0.0], [2.0, 0.0]]
    """
    return components.where(~components.isnan(), components.nanmean(-2, keepdim=True)).nan_to_num(0.0)


def total_reward(components: Tensor, weights: Tensor) -> Tensor:
    """Eq. 1: a text's reward is the weighted sum of its components, R = φ · C."""
    return filled(components) @ weights


def leave_one_out(components: Tensor, weights: Tensor) -> Tensor:
    """Each sample's reward less the mean reward of its table's other samples. This advantage is unbiased."""
    components = filled(components)
    return (components - (components.sum(1, keepdim=True) - components) / (components.shape[1] - 1)) @ weights


def over_greedy_baseline(components: Tensor, baseline: Tensor, weights: Tensor) -> Tensor:
    """The authors' advantage: each sample's reward less that of the starting model's greedy text, and never below 0."""
    pairs = torch.stack([components, baseline[:, None].expand_as(components)], 2)
    return (filled(pairs).diff(dim=2).neg().squeeze(2) @ weights).clamp(min=0)


def best_sample(components: Tensor, weights: Tensor, log_probs: Tensor) -> Tensor:
    """Give all of a table's weight to its best sample, and to the likeliest of several. It is fine-tuned on that one.

    >>> best_sample(torch.tensor([[[1.0], [2.0], [2.0]]]), torch.ones(1), torch.tensor([[-1.0, -5.0, -3.0]])).tolist()
    [[0.0, 0.0, 3.0]]
    """
    totals = total_reward(components, weights)
    best = log_probs.where(totals >= totals.amax(1, keepdim=True) - 1e-9, -torch.inf).argmax(1, keepdim=True)
    return torch.zeros_like(totals).scatter(1, best, totals.shape[1])


def within_one_spread(advantages: Tensor) -> Tensor:
    """Shrink the advantages of any table whose samples lie unusually far apart, so that none outweighs its batch."""
    return advantages / advantages.square().mean(1, keepdim=True).sqrt().clamp(min=1)


def policy_gradient_weights(advantages: Tensor, lengths: Tensor | None = None) -> Tensor:
    """REINFORCE's loss is Σ weight · -log q(sample). Dividing by `lengths`, as the authors do, biases it."""
    # Samples that tie have advantages that are only rounding. At exactly 0 they need not be computed.
    advantages = advantages.where(~(advantages.abs() < 1e-12), 0)
    return advantages if lengths is None else advantages / lengths
