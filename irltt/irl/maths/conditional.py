"""The conditional logit: which weights pick the expert's text out from among its table's samples?

The experts are modelled as a correction to the policy q, table by table: p(y | x) ∝ q(y | x) · exp(w · φ(x, y)). This
is relative-entropy IRL (Boularias et al. 2011), fitted by ranking noise-contrastive estimation (Ma and Collins 2018).

`scores` has the shape (tables, texts, rewards). A table's first text is the expert's, and NaN means "does not apply".
"""

import torch
from torch import Tensor

RIDGE = 0.02
_ROUNDING = 1e-13  # scores that differ by a smaller share of their size are equal
_NEWTON_STEPS = 25
_STEP_SIZES = torch.tensor([1, 1 / 2, 1 / 8, 1 / 64], dtype=torch.float64)


def centred(scores: Tensor) -> Tensor:
    """Take from each score the mean of its table, so that neither a reward's offset nor a table's difficulty counts."""
    gaps = scores - scores.nan_to_num(-torch.inf).amax(1, keepdim=True)
    gaps = gaps.masked_fill(gaps.abs() < _ROUNDING * scores.abs(), 0.0)  # or rounding would count as much as any reward
    return gaps - gaps.nanmean(1, keepdim=True)


def comparable(scores: Tensor) -> Tensor:
    """The centred scores. A missing one is 0, as in `filled`, and so are all of a table's if the expert's is."""
    return centred(scores).nan_to_num(0.0) * ~scores[:, :1].isnan()


def fit(features: Tensor, table_weights: Tensor) -> Tensor:
    """Maximise the mean of `log softmax(w · φ)[expert]`, less `RIDGE · |w|²`, by Newton's method.

    Each row of `table_weights` (fits, tables) weighs the tables in one fit, and gives one row of the result.
    """
    shares = table_weights / table_weights.sum(1, keepdim=True)
    weights = features.new_zeros(len(shares), features.shape[2])
    for _ in range(_NEWTON_STEPS):
        step = _newton_step(features, shares, weights)
        if step.abs().max() < 1e-6:
            return weights + step
        # A whole step can overshoot where one text is far from the rest.
        tried = weights + _STEP_SIZES[:, None, None] * step
        best = torch.stack([_objective(features, shares, each) for each in tried]).argmax(0)
        weights = torch.where(step.abs().amax(1, keepdim=True) < 1e-4, tried[0], tried[best, range(len(shares))])
    return weights


def expert_first(scores: Tensor, weights: Tensor) -> float:
    """The share of tables in which the weighted reward ranks the expert first. Texts that tie share the place."""
    rewards = comparable(scores) @ weights
    is_top = rewards >= rewards.amax(1, keepdim=True) - 1e-9
    return (is_top[:, 0].double() / is_top.sum(1)).mean().item()


def _objective(features: Tensor, shares: Tensor, weights: Tensor) -> Tensor:
    log_likelihoods = torch.einsum("tnr,fr->ftn", features, weights).log_softmax(2)[..., 0]
    return (shares * log_likelihoods).sum(1) - RIDGE * weights.square().sum(1)


def _newton_step(features: Tensor, shares: Tensor, weights: Tensor) -> Tensor:
    chances = torch.einsum("tnr,fr->ftn", features, weights).softmax(2)
    expected = torch.einsum("ftn,tnr->ftr", chances, features)
    gradient = torch.einsum("ft,ftr->fr", shares, features[:, 0] - expected) - 2 * RIDGE * weights
    products = features[..., None] * features[..., None, :]
    curvature = torch.einsum("ftn,tnrs->frs", shares[..., None] * chances, products)
    curvature -= (shares[..., None] * expected).mT @ expected
    return torch.linalg.solve(curvature + 2 * RIDGE * torch.eye(features.shape[2], dtype=torch.float64), gradient)
