"""The weight learner of `weight_learner="shortfall"`."""

from typing import Any

import torch
from torch import Tensor

from irltt.errors import InputError
from irltt.irl.shortfall import against_the_best, shortfall_shares
from irltt.training.reward_learning.learner import RewardScores, WeightLearner, WeightUpdate


class ShortfallLearner(WeightLearner):
    """Give each reward a weight that grows with how far the decoded texts fall short of the best text in reach.

    It judges the texts that users will get, and not samples, which would hide their loops.
    """

    needs_decoded_texts = True

    def setup(self, args: Any, names: list[str]) -> None:
        super().setup(args, names)
        if args.weight_normalization != "simplex":
            raise InputError("weight_learner='shortfall' gives weights that sum to 1; leave weight_normalization out")
        if args.weight_learning_rate > 1:
            raise InputError("with weight_learner='shortfall', weight_learning_rate is a share: at most 1")
        self.samples_per_table = args.num_generations

    def update(self, weights: Tensor, scores: RewardScores) -> WeightUpdate:
        assert scores.decoded is not None
        # Scored against itself, a table's only reference would set a goal that no policy can reach.
        experts = scores.experts.masked_fill(scores.self_scored, torch.nan)
        comparison = against_the_best(scores.decoded, torch.cat([scores.samples, experts[:, None]], 1))
        if (shares := shortfall_shares(comparison.with_targets(scores.targets))) is not None:
            weights = weights.lerp(shares, 1.0 if scores.is_first else self.args.weight_learning_rate)
        return WeightUpdate(weights, comparison)
