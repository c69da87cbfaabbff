"""The weight learner of `weight_learner="shortfall"`."""

import torch
from torch import Tensor

from irltt.errors import InputError
from irltt.irl.learner import RewardScores, Settings, WeightLearner, WeightUpdate
from irltt.irl.learners.paper import beaten_experts
from irltt.irl.maths.gradient import Means, on_shared_tables


class ShortfallLearner(WeightLearner):
    """Give each reward a weight that grows with how far the decoded texts fall short of the best text in reach.

    It judges the texts that users will get, and not samples, which would hide their loops. It is a heuristic, and
    not the gradient of a likelihood.
    """

    needs_decoded_texts = True

    def setup(self, args: Settings, names: list[str]) -> None:
        super().setup(args, names)
        if args.weight_normalization != "simplex":
            raise InputError("weight_learner='shortfall' gives weights that sum to 1; leave weight_normalization out")
        if args.weight_learning_rate > 1:
            raise InputError("with weight_learner='shortfall', weight_learning_rate is a share: at most 1")
        self.samples_per_table = args.num_generations

    def update(self, weights: Tensor, scores: RewardScores) -> WeightUpdate:
        assert scores.decoded is not None
        means = against_the_best(scores.decoded, scores.texts)
        if (shares := shortfall_shares(means.with_targets(scores.targets))) is not None:
            weights = weights.lerp(shares, 1.0 if scores.is_first else self.args.weight_learning_rate * scores.share)
        return WeightUpdate(weights, means)

    def comment(self, scores: RewardScores, means: Means) -> None:
        super().comment(scores, means)
        for name, remark in beaten_experts(scores, means):
            self.remark(remark, name)


def against_the_best(decoded: Tensor, others: Tensor) -> Means:
    """Compare the decoded texts' scores with the best score that any text of the same table has.

    `decoded` has the shape (tables, rewards), and `others` the shape (tables, texts, rewards).
    """
    best = torch.cat([decoded[:, None], others], 1).nan_to_num(-torch.inf).amax(1)
    best, decoded = on_shared_tables(best, decoded)
    return Means(best.nanmean(0), decoded.nanmean(0))


def shortfall_shares(means: Means) -> Tensor | None:
    """Take the square root of each shortfall relative to its goal, and scale the roots to sum to 1.

    The result is `None` if nothing falls short. Two policies that were trained alike still differ in their shortfalls,
    and the root halves that difference.
    """
    size = torch.maximum(means.expert.abs(), means.policy.abs())
    relative = (means.gradient / size).nan_to_num(0.0).clamp(min=0).sqrt()
    return relative / relative.sum() if relative.any() else None
