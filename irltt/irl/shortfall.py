"""A second weight update: each weight follows its component's shortfall from a goal within reach.

NaN means "does not apply". It is a heuristic; docs/training.md gives the reasons for each part.
"""

import torch
from torch import Tensor

from irltt.irl.gradient import Comparison, on_shared_tables


def against_the_best(decoded: Tensor, others: Tensor) -> Comparison:
    """Compare the decoded texts' scores with the best score that any text of the same table has.

    `decoded` has the shape (tables, rewards), and `others` the shape (tables, texts, rewards).
    """
    best = torch.cat([decoded[:, None], others], 1).nan_to_num(-torch.inf).amax(1)
    best, decoded = on_shared_tables(best, decoded)
    return Comparison(best.nanmean(0), decoded.nanmean(0))


def shortfall_shares(comparison: Comparison) -> Tensor | None:
    """Take the square root of each shortfall relative to its goal, and scale the roots to sum to 1.

    The result is `None` if nothing falls short. Two policies that were trained alike still differ in their shortfalls,
    and the root halves that difference.
    """
    size = torch.maximum(comparison.expert.abs(), comparison.policy.abs())
    relative = (comparison.gradient / size).nan_to_num(0.0).clamp(min=0).sqrt()
    return relative / relative.sum() if relative.any() else None
