"""The gradient of the experts' likelihood with respect to the reward weights (the paper's eq. 3 and 7).

A component matrix has a row for each text and a column for each reward; NaN means "does not apply".
"""

from dataclasses import dataclass

import torch
from torch import Tensor

IMPORTANCE_WEIGHTS = ("sequence", "per_token", "policy")


@dataclass
class Comparison:
    """The two sides of eq. 3 for each component; NaN where it applied to no text."""

    expert: Tensor
    policy: Tensor

    @property
    def gradient(self) -> Tensor:
        return (self.expert - self.policy).nan_to_num(0.0)


def total_reward(components: Tensor, weights: Tensor) -> Tensor:
    return components.nan_to_num(0.0) @ weights


def log_importance(kind: str, rewards: Tensor, log_q: Tensor, lengths: Tensor) -> Tensor:
    """log β, up to a constant.

    `sequence` is eq. 7, exp(R) / q. `per_token` divides log q by the length, a biased heuristic.
    `policy` is exp(R), which is exact for the model p ∝ q · exp(R).
    """
    return {"sequence": rewards - log_q, "per_token": rewards - log_q / lengths, "policy": rewards}[kind]


def effective_sample_size(log_beta: Tensor) -> float:
    return 1 / log_beta.softmax(0).square().sum().item()


def compare(expert: Tensor, policy: Tensor, log_beta: Tensor) -> Comparison:
    """The experts' means, and the policy's β-weighted means. β is normalised over the texts a component applies to."""
    beta = log_beta[:, None].expand_as(policy).masked_fill(policy.isnan(), -torch.inf).softmax(0)
    return Comparison(expert.nanmean(0), (beta * policy.nan_to_num(0.0)).sum(0))


def on_shared_tables(expert: Tensor, policy: Tensor) -> tuple[Tensor, Tensor]:
    """Given a row for each table on both sides, leave a component out of both where either side lacks it."""
    lacking = expert.isnan() | policy.isnan()
    return expert.masked_fill(lacking, torch.nan), policy.masked_fill(lacking, torch.nan)
