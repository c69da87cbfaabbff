"""Normalise the reward weights, and move the multiplier of the experts' BLEU."""

import torch
from torch import Tensor

WEIGHT_NORMALIZATIONS = ("simplex", "none")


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
