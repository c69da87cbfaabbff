"""Build up reward weights from one conditional fit after another, with their intervals and the targets' multipliers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from irltt.irl.maths.conditional import centred, comparable, fit

RESAMPLES = 200
_STATE = ("products", "counts", "compared", "learned", "multipliers", "held", "unsized")
# These three are in spreads: a weight times the spread of its reward.
_START = 0.3  # the size of given weights, which is about what ten fits add up to
_HELD = 0.5  # the weight of a reward that cannot be fitted, unless one is given
_LONGEST_SHORTFALL = 1.0  # a target that is further off raises its multiplier no faster


class WeightAscent:
    """The state of the conditional learner, which `IRLTrainer` and `LearnedReward` share.

    A fit says how the policy still differs from the experts, so the fits add up: `w ← (1 - rate) · w + rate · fit`.
    The same sum is kept for each of `RESAMPLES` resamples of the tables, which gives the intervals.
    """

    def __init__(self, is_targeted: Sequence[bool], seed: int) -> None:
        self.is_targeted, self.seed, size = torch.tensor(is_targeted), seed, len(is_targeted)
        self.products = torch.zeros(size, size, dtype=torch.float64)  # Σ φ φᵀ over all centred scores so far
        self.counts = torch.zeros(size, dtype=torch.float64)  # of those scores
        self.compared = torch.zeros(size, dtype=torch.float64)  # the tables that had the expert's score
        self.learned = torch.zeros(1 + RESAMPLES, size, dtype=torch.float64)  # the first row is from all the tables
        self.multipliers = torch.zeros(size, dtype=torch.float64)
        self.held = torch.zeros(size, dtype=torch.float64)  # the weights that are not fitted
        self.unsized = torch.zeros(size, dtype=torch.float64)  # the same in spreads, until their rewards have varied

    def observe(self, scores: Tensor) -> None:
        """Add scores of the shape (tables, texts, rewards), with the experts' first, to the rewards' spreads."""
        rows = centred(scores).flatten(0, 1)
        self.products += rows.nan_to_num(0.0).T @ rows.nan_to_num(0.0)
        self.counts += (~rows.isnan()).sum(0)
        self.compared += (~scores[:, 0].isnan()).sum(0)
        self._size_held()

    def start_from(self, given: Tensor | None, cannot_be_fitted: Tensor) -> None:
        """Take the starting weights, if there are any, after the first scores have been observed."""
        if given is None:
            self.unsized = _HELD * cannot_be_fitted.double()
            self._size_held()
            return
        start = given / (self._spread_of(given) or 1)
        self.held = start * cannot_be_fitted
        # A start is no evidence, so every other resample goes without it, and the intervals cover both cases.
        self.learned[::2] += _START * start * ~cannot_be_fitted

    def step(self, scores: Tensor, tables: Sequence[int], rate: float) -> None:
        """Fit the scores, and add the fit to the weights. `tables` numbers the tables, alike in every step."""
        # Copies of a reward together get the weight that it would get alone.
        unit = self._per_spread / self.duplicates.sum(1).clamp(min=1).double().sqrt()
        # A table weighs the same in a resample at every step, since meeting it again brings no new expert.
        draws = [np.random.default_rng([self.seed, table]).exponential(size=RESAMPLES) for table in tables]
        table_weights = torch.from_numpy(np.vstack([np.ones(len(tables)), np.transpose(draws)]))
        self.learned = self.learned.lerp(fit(comparable(scores) * unit, table_weights) * unit, rate)
        # Where a target says that more is better, the experts' shortcomings are not to be learned.
        self.learned = torch.where(self.is_targeted, self.learned.clamp(min=0), self.learned)

    def raise_multipliers(self, shortfalls: Tensor, rate: float) -> None:
        """Raise a weight while its reward falls short of its target, and lower it after. NaN stands for no target."""
        change = (shortfalls * self._per_spread).nan_to_num(0.0).clamp(-_LONGEST_SHORTFALL, _LONGEST_SHORTFALL)
        self.multipliers = (self.multipliers + rate * change).clamp(min=0)

    @property
    def weights(self) -> Tensor:
        """The weights in the rewards' own units, scaled so that their sum has a spread of 1 within a table."""
        return self._resampled[0]

    @property
    def intervals(self) -> Tensor:
        """The 95% bootstrap interval of each weight, as (rewards, 2)."""
        return self._resampled[1:].quantile(torch.tensor([0.025, 0.975], dtype=torch.float64), 0).T

    @property
    def spreads(self) -> Tensor:
        """Each reward's standard deviation among the texts of a table."""
        return (self.products.diag() / self.counts.clamp(min=1)).sqrt()

    @property
    def duplicates(self) -> Tensor:
        """Which pairs of rewards differ only in scale, offset or sign. One that varies is its own duplicate."""
        squares = self.products.diag()
        return self.products.square() > (1 - 1e-9) * squares[:, None] * squares

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).tolist() for name in _STATE}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name in _STATE:
            setattr(self, name, torch.tensor(state[name], dtype=torch.float64))

    @property
    def _resampled(self) -> Tensor:
        weights = self.learned + self.multipliers * self._per_spread
        return weights / (self._spread_of(weights[0]) or 1) + self.held

    @property
    def _per_spread(self) -> Tensor:
        return self.spreads.reciprocal().nan_to_num(posinf=0.0)

    def _size_held(self) -> None:
        self.held = self.held + self.unsized * self._per_spread
        self.unsized = self.unsized * (self.spreads == 0)

    def _spread_of(self, weights: Tensor) -> float:
        scaled = weights / self.counts.clamp(min=1).sqrt()
        return (scaled @ self.products @ scaled).clamp(min=0).sqrt().item()
