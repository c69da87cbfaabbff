"""The conditional logit: which weights pick the chosen text out from among those that it is compared with?

For demonstrations, the experts are modelled as a correction to the policy q: p(y | x) ∝ q(y | x) · exp(w · φ(x, y)).
This is relative-entropy IRL (Boularias et al. 2011), fitted by ranking noise-contrastive estimation (Ma and Collins
2018). Its gradient is the paper's eq. 3, with the importance weights β = softmax(w · φ) taken table by table.

`scores` has the shape (sets, texts, rewards). A set's first text is the chosen one, and NaN means "does not apply".
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

RESAMPLES = 200
_ROUNDING = 1e-13  # scores that differ by a smaller share of their size are equal
_NEWTON_STEPS = 50
_STEP_SIZES = torch.tensor([1, 1 / 2, 1 / 8, 1 / 64, 1 / 512], dtype=torch.float64)


def centred(scores: Tensor) -> Tensor:
    """Take from each score the mean of its set, so that neither a reward's offset nor a table's difficulty counts."""
    gaps = scores - scores.nan_to_num(-torch.inf).amax(1, keepdim=True)
    gaps = gaps.masked_fill(gaps.abs() < _ROUNDING * scores.abs(), 0.0)  # or rounding would count as much as any reward
    return gaps - gaps.nanmean(1, keepdim=True)


def comparable(scores: Tensor) -> Tensor:
    """The centred scores. A missing one is 0, as in `filled`, and so are all of a set's if the chosen text's is."""
    return centred(scores).nan_to_num(0.0) * ~scores[:, :1].isnan()


def expert_first(rewards: Tensor) -> Tensor:
    """For each row of `rewards` (sets, texts): 1 if the first text is the best. Texts that tie share the place."""
    is_top = rewards >= rewards.amax(1, keepdim=True) - 1e-9
    return is_top[:, 0].double() / is_top.sum(1)


@dataclass
class Logit:
    """The objective `Σ counts · log softmax(w · φ)[chosen] - ½ (w - centre)ᵀ precision (w - centre)`."""

    features: Tensor  # (sets, texts, features)
    counts: Tensor  # (sets,): how much each set counts
    centre: Tensor  # of the Gaussian prior
    precision: Tensor

    def fit(self, signs: Tensor, guess: Tensor | None = None) -> Tensor:
        """Find the maximum by projected Newton steps. A weight whose sign is 1 or -1 never takes the other."""
        weights = with_signs(self.centre if guess is None else guess, signs)
        for _ in range(_NEWTON_STEPS):
            gradients, roots = self.derivatives(weights)
            gradient = gradients.sum(0) - self.precision @ (weights - self.centre)
            free = ((weights * signs > 1e-9) | (gradient * signs >= 0)).double()
            curvature = self._curvature(roots) * free[:, None] * free + (1 - free).diag()
            step = torch.linalg.solve(curvature, gradient * free) - weights * (1 - free)
            if step.abs().max() < 1e-7:
                return with_signs(weights + step, signs)
            # A whole step can overshoot where one text is far from the rest.
            tried, height = with_signs(weights + _STEP_SIZES[:, None] * step, signs), self.objective(weights)
            weights = next((each for each in tried if self.objective(each) > height - 1e-9), tried[-1])
        return weights

    def objective(self, weights: Tensor) -> float:
        away, log_likelihoods = weights - self.centre, (self.features @ weights).log_softmax(1)[:, 0]
        return (self.counts @ log_likelihoods - away @ self.precision @ away / 2).item()

    def log_evidence(self, weights: Tensor) -> float:
        """How probable the choices are under this prior, by Laplace's approximation around the fit `weights`."""
        curvature = self._curvature(self.derivatives(weights)[1])
        return self.objective(weights) + (self.precision.logdet() - curvature.logdet()).item() / 2

    def derivatives(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Each set's gradient, which is eq. 3 for that set alone, and a root R of its curvature RᵀR."""
        beta = (self.features @ weights).softmax(1)[..., None]
        deviations = self.features - (beta * self.features).sum(1, keepdim=True)
        return self.counts[:, None] * deviations[:, 0], (self.counts[:, None, None] * beta).sqrt() * deviations

    def _curvature(self, roots: Tensor) -> Tensor:
        return roots.flatten(0, 1).T @ roots.flatten(0, 1) + self.precision

    def errors(self, weights: Tensor, tables: Tensor, seed: int) -> Tensor:
        """Draw `RESAMPLES` errors of the fit, from what leaving out each table would do to it (the jackknife).

        `tables` (sets, 1 or 2) numbers the tables of each set's texts. A table always gets the same draws, since
        meeting it in another fit brings no new expert. The errors are widened as by Student's t.
        """
        gradients, roots = self.derivatives(weights)
        numbers, places = tables.unique(return_inverse=True)
        is_new = torch.ones_like(places, dtype=torch.bool)
        is_new[:, 1:] = places[:, 1:] != places[:, :1]
        sets, owners = is_new.nonzero()[:, 0], places[is_new]
        pulls, own = (_summed(each[sets], owners, len(numbers)) for each in (gradients, roots.mT @ roots))
        changes = torch.linalg.solve(self._curvature(roots) - own, pulls)
        return _draws(numbers.tolist(), seed) @ changes * _widening(len(numbers))


def with_signs(weights: Tensor, signs: Tensor) -> Tensor:
    return weights.masked_fill(weights * signs < 0, 0.0)


def _summed(values: Tensor, owners: Tensor, size: int) -> Tensor:
    return values.new_zeros(size, *values.shape[1:]).index_add(0, owners, values)


def _draws(tables: Sequence[int], seed: int) -> Tensor:
    return torch.from_numpy(np.stack([np.random.default_rng([seed, n]).normal(size=RESAMPLES) for n in tables], 1))


def _widening(tables: int) -> float:
    """The 97.5% quantile of Student's t over that of the normal distribution, to the second order."""
    freedom = max(tables - 1, 1)
    return 1 + 1.21 / freedom + 1.44 / freedom**2
