"""Build up reward weights from a prior, people's judgements, and one fit to demonstrations after another."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from irltt.irl.maths.conditional import RESAMPLES, Logit, centred, comparable, with_signs
from irltt.irl.maths.peaks import Peaks, with_bends
from irltt.irl.maths.preferences import Pairs, fit_pairs

# These are in spreads: a weight times the spread of its reward.
PRIOR = 0.75  # the weight of each reward that has a direction, before any evidence
_LONGEST_SHORTFALL = 1.0  # a target that is further off raises its multiplier no faster
# The precision of the prior on one fit. The part that grows with the tables keeps a fit finite, and steady from round
# to round, where some reward tells every expert from every sample.
PRECISION, PRECISION_PER_TABLE = 2.0, 0.04
_UNSEEN_SPREAD = 0.1  # stands in until a reward with a direction varies; it is usual for one that runs from 0 to 1
# The fits have a slow running mean and a quick one. The slow one remembers what the policy had to learn. By itself it
# would push on after the policy has arrived, and the texts would swing from one extreme to the other.
_PACES = (1, 8)
_PER_SHORTFALL = 3.0  # the weight that a reward gains by being one spread behind the experts on undescribed tables
_Z = 1.96


class WeightAscent:
    """The state of the conditional learner. Its weights are the sum of four things:

    1. A base: equal weights on the standardised rewards that have a direction, or the starting weights, or what
       people's judgements have made of either.
    2. Running means of the fits to demonstrations. A fit says how the policy still differs from the experts. It never
       counts against a reward's direction, so such a reward keeps its base once the policy has caught up.
    3. Running means of how far the policy is behind the experts on tables without a demonstration. A model can know
       its demonstrations by heart, and the fits then miss the faults that it makes on all other tables.
    4. The targets' multipliers.

    A vector of the length 2R has each reward's weight and then each one's steepness, as `peaks.py` defines it.
    """

    def __init__(self, directions: Tensor, seed: int) -> None:
        self.seed, size = seed, len(directions)
        zeros = torch.zeros(size, dtype=torch.float64)
        self.directions = directions  # 1 or -1, or 0 where it is unknown
        self.may_bend = (directions == 0).double()
        self.products = zeros.diag()  # Σ φ φᵀ over all centred scores so far
        self.counts = zeros  # of those scores
        self.compared = zeros  # the sets in which the chosen text had a score
        self.start = zeros.repeat(2) + torch.nan  # NaN if no weights were given
        self.judged = zeros.new_zeros(0, 2 * size)  # the `weights` of a `Preferred`, and then its `resampled`
        self.paces = zeros.new_tensor(_PACES)
        self.learned = zeros.new_zeros(len(_PACES), 1 + RESAMPLES, 2 * size)  # running sums of fits, then with errors
        self.masses = zeros.new_zeros(len(_PACES))  # of the fits in those sums
        self.behind = zeros  # running sums of the shortfalls, one for each pace
        self.expert_totals = zeros.repeat(2, 1)  # the sum and the number of the demonstrations' scores
        self.multipliers = zeros
        self.given_best = self.median = zeros + torch.nan  # where a reward bends: as the base has it, or the experts'
        self.extremes = (zeros + torch.nan).repeat(2, 1)  # the experts' lowest and highest scores

    def observe(self, scores: Tensor) -> None:
        """Add scores of the shape (sets, texts, rewards), with the chosen texts' first, to the rewards' spreads."""
        rows = centred(scores).flatten(0, 1)
        self.products = self.products + rows.nan_to_num(0.0).T @ rows.nan_to_num(0.0)
        self.counts = self.counts + (~rows.isnan()).sum(0)
        self.compared = self.compared + (~scores[:, 0].isnan()).sum(0)

    def start_from(self, weights: Tensor, peaks: Peaks) -> None:
        self.start = torch.cat([with_signs(weights, self.directions), peaks.steepness])
        self.given_best = peaks.best.where(peaks.steepness > 0, torch.nan)

    def judge(self, pairs: Pairs) -> None:
        """Take as the base what these judgements make of the start. They replace any earlier ones."""
        fit = fit_pairs(pairs, self._prior, self.directions, self._unit, self.given_best, self.seed)
        self.judged, self.given_best = torch.cat([fit.weights[None], fit.resampled]), fit.best

    def step(self, scores: Tensor, tables: Sequence[int], rate: float, undescribed: Tensor | None = None) -> None:
        """Fit demonstrations, and add the fit to the running means. `tables` numbers them, alike in every step.

        `undescribed` has the scores of the policy's texts for other tables, as (tables, rewards).
        """
        self._locate(scores[:, 0])
        features = comparable(with_bends(scores, self._best)) * (unit := self._unit.repeat(2))
        precision = (PRECISION + PRECISION_PER_TABLE * len(scores)) * torch.eye(len(unit), dtype=torch.float64)
        logit = Logit(features, features.new_ones(len(scores)), torch.zeros_like(unit), precision)
        fit = logit.fit(self._signs)
        errors = logit.errors(fit, torch.tensor(tables)[:, None], self.seed)
        rates = 1 - (1 - rate) ** self.paces
        self.learned = self.learned.lerp(torch.cat([fit[None], fit + errors]) * unit, rates[:, None, None])
        self.masses = self.masses + rates * (1 - self.masses)
        if undescribed is not None:
            self.behind = self.behind.lerp(self._shortfalls(scores[:, 0], undescribed), rates[:, None])

    def raise_multipliers(self, shortfalls: Tensor, rate: float) -> None:
        """Raise a weight while its reward falls short of its target, and lower it after. NaN stands for no target."""
        self.multipliers = (self.multipliers + rate * self._in_spreads(shortfalls)).clamp(min=0)

    @property
    def weights(self) -> Tensor:
        """The weights in the rewards' own units, scaled so that the total has a spread of about 1 within a table."""
        return self._unscaled.chunk(2)[0] / self._size

    @property
    def peaks(self) -> Peaks:
        """Nothing is gained beyond the experts' extremes, so a reward such as length cannot run away."""
        weights, steepness = self._unscaled.chunk(2)
        limit = self.extremes[1].where(weights > 0, self.extremes[0]).where(self.may_bend > 0, torch.nan)
        return Peaks(self._best.nan_to_num(0.0), steepness / self._size, limit)

    @property
    def intervals(self) -> Tensor:
        """The 95% interval of each weight, as (rewards, 2). A prior is no evidence, so it covers a weight without."""
        of_fits, size = self._mean_fit, len(self.directions)
        evidence = (of_fits + self.judged[1:] if len(self.judged) else of_fits)[:, :size]
        reach = _Z * _standard_error(evidence)
        from_base = 0 if len(self.judged) else self._prior[:size]
        centres = torch.stack([evidence[0], evidence[0] + from_base]) + self._raised
        ends = with_signs(torch.cat([centres - reach, centres + reach]), self.directions) / self._size
        return torch.stack(torch.cat([ends, self.weights[None]]).aminmax(dim=0), 1)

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
        return {name: value.tolist() for name, value in vars(self).items() if isinstance(value, Tensor)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, torch.tensor(value, dtype=torch.float64))

    def _shortfalls(self, experts: Tensor, policy: Tensor) -> Tensor:
        """Eq. 3 in spreads, for the rewards with a direction. The tables differ, so all experts so far count."""
        self.expert_totals = self.expert_totals + torch.stack([experts.nansum(0), (~experts.isnan()).sum(0)])
        return self._in_spreads((self.expert_totals[0] / self.expert_totals[1] - policy.nanmean(0)) * self.directions)

    def _in_spreads(self, shortfalls: Tensor) -> Tensor:
        return (shortfalls * self._per_spread).nan_to_num(0.0).clamp(-_LONGEST_SHORTFALL, _LONGEST_SHORTFALL)

    def _locate(self, experts: Tensor) -> None:
        self.median = experts.nanquantile(0.5, 0).where(~experts.isnan().all(0), self.median)
        known = torch.cat([experts, self.extremes])
        self.extremes = known.nanquantile(torch.tensor([0.0, 1.0], dtype=torch.float64), 0, interpolation="nearest")

    @property
    def _best(self) -> Tensor:
        return self.given_best.where(~self.given_best.isnan(), self.median.where(self.may_bend > 0, torch.nan))

    @property
    def _signs(self) -> Tensor:
        return torch.cat([self.directions, torch.ones_like(self.directions)])

    @property
    def _prior(self) -> Tensor:
        if self.start.isnan().any():
            spreads = self.spreads.where(self.spreads > 0, _UNSEEN_SPREAD) * self._copies
            return torch.cat([PRIOR * self.directions / spreads, torch.zeros_like(spreads)])
        return self.start * PRIOR * self.start.count_nonzero().double().sqrt() / (self._spread_of(self.start) or 1)

    @property
    def _mean_fit(self) -> Tensor:
        return (self.learned / self.masses[:, None, None]).nan_to_num(0.0).mean(0)

    @property
    def _for_shortfalls(self) -> Tensor:
        mean = (self.behind / self.masses[:, None]).nan_to_num(0.0).mean(0).clamp(min=0)
        return _PER_SHORTFALL * mean * self.directions * self._per_spread / self._copies

    @property
    def _raised(self) -> Tensor:
        return self.multipliers * self._per_spread

    @property
    def _unscaled(self) -> Tensor:
        """A steepness cannot be below 0, so noise would always give some. It counts only beyond what noise explains."""
        weights, steepness = self._mean_fit[0].chunk(2)
        doubt = (_Z * _standard_error(self._mean_fit).chunk(2)[1] / steepness).square().nan_to_num(1.0)
        base = self.judged[0] if len(self.judged) else self._prior
        weights = weights + self._for_shortfalls + self._raised
        return base + torch.cat([weights, steepness * (1 - doubt).clamp(min=0)])

    @property
    def _size(self) -> float:
        return self._spread_of(self._unscaled) or 1

    @property
    def _per_spread(self) -> Tensor:
        return self.spreads.reciprocal().nan_to_num(posinf=0.0)

    @property
    def _copies(self) -> Tensor:
        return self.duplicates.sum(1).clamp(min=1).double()

    @property
    def _unit(self) -> Tensor:
        """What standardises each reward for a fit. Copies of one together get the weight that it would get alone."""
        return self._per_spread / self._copies.sqrt()

    def _spread_of(self, both: Tensor) -> float:
        """A bend is taken to vary as much as its reward, and apart from all else."""
        weights, steepness = both.chunk(2)
        scaled = weights / self.counts.clamp(min=1).sqrt()
        return (scaled @ self.products @ scaled + (steepness * self.spreads).square().sum()).clamp(min=0).sqrt().item()


def _standard_error(resampled: Tensor) -> Tensor:
    return (resampled[1:] - resampled[0]).square().mean(0).sqrt()
