"""The paper's update of the reward weights: its gradient (eq. 3 and 7), its normalisation, and eq. 10.

A component matrix has a row for each text and a column for each reward; NaN means "does not apply".
"""

from dataclasses import dataclass

import torch
from torch import Tensor

WEIGHT_NORMALIZATIONS = ("simplex", "none")
IMPORTANCE_WEIGHTS = ("sequence", "per_token", "policy")


@dataclass
class Means:
    """The two sides of eq. 3: each reward's mean for the experts and for the policy, or NaN if it has none."""

    expert: Tensor
    policy: Tensor

    @property
    def gradient(self) -> Tensor:
        """Eq. 3: the experts' mean less the policy's, or 0 where either is unknown."""
        return (self.expert - self.policy).nan_to_num(0.0)

    def with_targets(self, targets: Tensor) -> "Means":
        """Put a reward's target in the place of its experts' mean. NaN in `targets` means that it has none."""
        return Means(torch.where(targets.isnan(), self.expert, targets), self.policy)


def log_importance(kind: str, rewards: Tensor, log_q: Tensor, lengths: Tensor) -> Tensor:
    """The logarithm of each sample's importance weight β, up to a constant.

    `sequence` is eq. 7, exp(R) / q. `per_token` divides log q by the length, a biased heuristic.
    `policy` is exp(R), which is exact for the model p ∝ q · exp(R).
    """
    return {"sequence": rewards - log_q, "per_token": rewards - log_q / lengths, "policy": rewards}[kind]


def effective_sample_size(log_beta: Tensor) -> float:
    """How many samples of equal weight would give an estimate as steady as these do: 1 / Σ β²."""
    return 1 / log_beta.softmax(0).square().sum().item()


def compare(expert: Tensor, policy: Tensor, log_beta: Tensor) -> Means:
    """The experts' means, and the policy's β-weighted means. β is normalised over the texts a component applies to."""
    beta = log_beta[:, None].expand_as(policy).masked_fill(policy.isnan(), -torch.inf).softmax(0)
    return Means(expert.nanmean(0), (beta * policy.nan_to_num(0.0)).sum(0))


def on_shared_tables(expert: Tensor, policy: Tensor) -> tuple[Tensor, Tensor]:
    """Given a row for each table on both sides, leave a component out of both where either side lacks it."""
    lacking = expert.isnan() | policy.isnan()
    return expert.masked_fill(lacking, torch.nan), policy.masked_fill(lacking, torch.nan)


def normalize(raw: Tensor, floors: Tensor, kind: str) -> Tensor | None:
    """Weights that keep their floors (-inf for none) and, for `simplex`, sum to 1; `None` if nothing is positive.

    Negative weights are clipped first: dividing (-0.09, 0.01) by its sum would swap both signs.
    """
    if kind == "none":
        return torch.maximum(raw, floors)
    raw, floors = raw.clamp(min=0), floors.clamp(min=0)
    if not raw.any():
        return None
    # Raising one weight to its floor shrinks the others, which may take the next below its own.
    pinned = torch.zeros_like(raw, dtype=torch.bool)
    while raw[~pinned].any():
        weights = torch.where(pinned, floors, raw * (1 - floors[pinned].sum()) / raw[~pinned].sum())
        if not (below := weights < floors).any():
            return weights
        pinned |= below
    return floors  # they sum to 1 themselves


def next_multiplier(multiplier: float, policy_bleu: float, weight_change: float) -> float:
    """Eq. 10: move halfway to the policy's BLEU, or up by 0.1 once BLEU's weight has stopped moving."""
    return min(1.0, multiplier + 0.1 if abs(weight_change) < 1e-5 else (multiplier + policy_bleu) / 2)
