"""The paper's weight learner: gradient ascent on the likelihood of the experts' texts."""

from typing import Any

import torch
from torch import Tensor

from irltt.errors import InputError
from irltt.irl.gradient import Comparison, compare, effective_sample_size, log_importance, on_shared_tables
from irltt.irl.loss import total_reward
from irltt.irl.weights import next_multiplier
from irltt.training.reward_learning.learner import RewardScores, WeightLearner, WeightUpdate


class PaperLearner(WeightLearner):
    """Maximum-entropy IRL as in Ghosh et al. (2021): φ += rate · (experts' mean - samples' β-weighted mean)."""

    multiplier = 1.0  # scales the experts' BLEU (appendix A.4)

    def setup(self, args: Any, names: list[str]) -> None:
        if args.bleu_multiplier and "bleu" not in names:
            raise InputError("bleu_multiplier needs the reward 'bleu'; add it, or leave the multiplier out")
        self.args, self.is_bleu = args, torch.tensor([name == "bleu" for name in names])
        self.multiplier = 1.0

    def update(self, weights: Tensor, scores: RewardScores) -> WeightUpdate:
        weights = torch.zeros_like(weights) if scores.is_first else weights  # the authors start from zero
        log_beta = self._log_importance(weights, scores)  # eq. 7
        self.comparison = self._compare(scores, log_beta)
        experts = torch.where(self.is_bleu, self.comparison.expert * self.multiplier, self.comparison.expert)
        gradient = Comparison(experts, self.comparison.policy).with_targets(scores.targets).gradient  # eq. 3
        logs = {
            "irl/effective_sample_size": effective_sample_size(log_beta),
            "irl/mean_length": scores.lengths.mean().item(),
        } | ({"irl/bleu_multiplier": self.multiplier} if self.args.bleu_multiplier else {})
        return WeightUpdate(weights + self.args.weight_learning_rate * gradient, self.comparison, logs)

    def end_round(self, before: Tensor, after: Tensor) -> None:
        if self.args.bleu_multiplier:  # eq. 10
            bleu, change = self.comparison.policy[self.is_bleu], (after - before)[self.is_bleu]
            self.multiplier = next_multiplier(self.multiplier, bleu.item(), change.item())

    def state_dict(self) -> dict[str, Any]:
        return {"multiplier": self.multiplier}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.multiplier = state["multiplier"]

    def _log_importance(self, weights: Tensor, scores: RewardScores) -> Tensor:
        # A reward that was skipped counts as its mean, or a sample's total would tell whether it was scored.
        samples = scores.samples[:, 0]
        rewards = total_reward(torch.where(samples.isnan() & scores.subsampled, samples.nanmean(0), samples), weights)
        return log_importance(self.args.importance_weights, rewards, scores.log_probs[:, 0], scores.lengths[:, 0])

    def _compare(self, scores: RewardScores, log_beta: Tensor) -> Comparison:
        """Both sides are averaged over the same tables. A reward with a target needs no expert beside its samples."""
        experts, shared = on_shared_tables(scores.experts, scores.samples[:, 0])
        return compare(experts, torch.where(scores.targets.isnan(), shared, scores.samples[:, 0]), log_beta)
