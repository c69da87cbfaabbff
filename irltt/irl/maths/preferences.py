"""Fit weights to people's choices, labels and ratings. All three come down to pairs of a better and a worse text."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from irltt.irl.maths.conditional import Logit, comparable
from irltt.irl.maths.peaks import with_bends

FOLDS = 5
# These are standard deviations of the prior, in log-odds for one spread of a reward.
_DISTANCES = (0.1, 0.25, 0.6, 1.5, 4.0)  # how far the weights may go from the start's proportions
_WIDE = 4.0  # how far their common size may go
_GAIN_FOR_A_BEND = 6.0  # in log-likelihood; the best of several places for a bend seldom gains this by chance
_PLACES = torch.linspace(0.05, 0.95, 19, dtype=torch.float64)  # quantiles


@dataclass
class Pairs:
    """The scores of texts that people preferred to others. In the shapes, P counts the pairs and R the rewards."""

    scores: Tensor  # (P, 2, R), with the better text first
    counts: Tensor  # (P,): how much each pair counts, since a text that is in many is still one judgement
    tables: Tensor  # (P, 2): a number for the table of each text

    def __getitem__(self, rows: Tensor) -> "Pairs":
        return Pairs(self.scores[rows], self.counts[rows], self.tables[rows])

    def folds(self) -> list[tuple[Tensor, Tensor]]:
        """Masks of the pairs to fit and to test, which share no table."""
        fold = self.tables.unique(return_inverse=True)[1] % FOLDS
        masks = [((fold != number).all(1), (fold == number).all(1)) for number in range(FOLDS)]
        return [(fitted, tested) for fitted, tested in masks if fitted.any() and tested.any()]


class Preferred(NamedTuple):
    """A fit to pairs. Each row of weights is followed by the steepnesses, and all are in the rewards' own units."""

    weights: Tensor  # (2R,)
    resampled: Tensor  # (1 + RESAMPLES, 2R): a fit that owes nothing to the start, and then that fit with errors
    best: Tensor  # (R,): NaN for a reward without a bend


def fit_pairs(pairs: Pairs, start: Tensor, signs: Tensor, unit: Tensor, best: Tensor, seed: int) -> Preferred:
    """Leave the weights `start` (2R) as far as the pairs bear out. `unit` standardises each reward.

    A reward whose sign is 0 gets a bend where one fits clearly better, unless `best` already has a place for it.
    """
    problem = _Problem(pairs, start, torch.cat([signs, torch.ones_like(signs)]), unit.repeat(2), best)
    for column in ((signs == 0) & best.isnan()).nonzero().flatten().tolist():
        problem = problem.with_best_bend(column)
    weights = problem.averaged_fit()
    unaided = replace(problem, start=torch.zeros_like(start)).logit(_WIDE)
    free = unaided.fit(torch.zeros_like(start))
    resampled = torch.cat([free[None], free + unaided.errors(free, pairs.tables, seed)])
    is_unseen = ~unaided.features.flatten(0, 1).any(0)
    weights = (weights * problem.unit).where(~is_unseen, start)  # the pairs say nothing of a reward that never varies
    return Preferred(weights, resampled * problem.unit, problem.best)


@dataclass
class _Problem:
    pairs: Pairs
    start: Tensor
    signs: Tensor
    unit: Tensor
    best: Tensor

    def logit(self, distance: float) -> Logit:
        """The prior is wide along the start itself, since nobody knows how noisy the judgements are."""
        centre = (self.start / self.unit).nan_to_num(0.0, 0.0, 0.0)
        along = centre / (centre.norm() or 1)
        covariance = distance**2 * torch.eye(len(centre), dtype=torch.float64) + _WIDE**2 * along.outer(along)
        features = comparable(with_bends(self.pairs.scores, self.best)) * self.unit
        return Logit(features, self.pairs.counts, centre, covariance.inverse())

    def averaged_fit(self) -> Tensor:
        """Average the fits for all distances, each by how probable it makes the pairs."""
        logits = list(map(self.logit, _DISTANCES))
        fits = [logit.fit(self.signs) for logit in logits]
        evidence = self.start.new_tensor(list(map(Logit.log_evidence, logits, fits)))
        return evidence.softmax(0) @ torch.stack(fits)

    def with_best_bend(self, column: int) -> "_Problem":
        places = self.pairs.scores[..., column].nanquantile(_PLACES, interpolation="nearest").unique()
        bent = [replace(self, best=self.best.index_fill(0, torch.tensor(column), place)) for place in places]
        unbent = self.logit(_WIDE).fit(self.signs)
        return max([self, *bent], key=lambda each: each.height(unbent) + _GAIN_FOR_A_BEND * (each is self))

    def height(self, guess: Tensor) -> float:
        logit = self.logit(_WIDE)
        return logit.objective(logit.fit(self.signs, guess))
