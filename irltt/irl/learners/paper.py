"""The paper's weight learner: gradient ascent on the likelihood of the experts' texts."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from irltt.errors import InputError
from irltt.irl.learner import RewardScores, Settings, WeightLearner, WeightUpdate
from irltt.irl.maths.gradient import (
    Means,
    compare,
    effective_sample_size,
    log_importance,
    next_multiplier,
    on_shared_tables,
)
from irltt.irl.maths.loss import total_reward

_DEGENERATE = (
    "the weight update has degenerated: its importance weights leave {:.1f} of {} samples in effect, so it is mostly "
    "noise. A reward on a large scale, such as a length, does this, and so does importance_weights='sequence'. Use "
    "weight_learner='conditional', which needs no importance weights and takes rewards on any scale"
)


class PaperLearner(WeightLearner):
    """Maximum-entropy IRL as in Ghosh et al. (2021): φ += rate · (experts' mean - samples' β-weighted mean)."""

    multiplier = 1.0  # scales the experts' BLEU (appendix A.4)

    def setup(self, args: Settings, names: list[str]) -> None:
        if args.bleu_multiplier and "bleu" not in names:
            raise InputError("bleu_multiplier needs the reward 'bleu'; add it, or leave the multiplier out")
        self.args, self.is_bleu = args, torch.tensor([name == "bleu" for name in names])
        self.multiplier = 1.0

    def update(self, weights: Tensor, scores: RewardScores) -> WeightUpdate:
        weights = torch.zeros_like(weights) if scores.is_first else weights  # the authors start from zero
        log_beta = self._log_importance(weights, scores)  # eq. 7
        self.means = self._compare(scores, log_beta)
        experts = torch.where(self.is_bleu, self.means.expert * self.multiplier, self.means.expert)
        gradient = Means(experts, self.means.policy).with_targets(scores.targets).gradient  # eq. 3
        logs = {
            "irl/effective_sample_size": effective_sample_size(log_beta),
            "irl/mean_length": scores.lengths.mean().item(),
        } | ({"irl/bleu_multiplier": self.multiplier} if self.args.bleu_multiplier else {})
        self._effective = logs["irl/effective_sample_size"]
        return WeightUpdate(weights + self.args.weight_learning_rate * scores.share * gradient, self.means, logs)

    def constrained(self, weights: Tensor, floors: Tensor, args: Settings) -> Tensor | None:
        """A gradient often takes a weight below 0, so that is no cause for a remark."""
        return super().constrained(
            weights.clamp(min=0) if args.weight_normalization == "simplex" else weights, floors, args
        )

    def comment(self, scores: RewardScores, means: Means) -> None:
        if self._effective < min((drawn := len(scores.experts)) / 4, 10):
            self.remark(_DEGENERATE.format(self._effective, drawn), _DEGENERATE)
        if _DEGENERATE not in self._topics:  # or the policy's means are those of a few texts, and show nothing
            super().comment(scores, means)
            for name, remark in beaten_experts(scores, means):
                self.remark(remark, name)

    def end_round(self, before: Tensor, after: Tensor) -> None:
        if self.args.bleu_multiplier:  # eq. 10
            bleu, change = self.means.policy[self.is_bleu], (after - before)[self.is_bleu]
            self.multiplier = next_multiplier(self.multiplier, bleu.item(), change.item())

    def state_dict(self) -> dict[str, Any]:
        return {"multiplier": self.multiplier}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.multiplier = state["multiplier"]

    def _log_importance(self, weights: Tensor, scores: RewardScores) -> Tensor:
        rewards = total_reward(scores.samples[:, 0], weights)
        return log_importance(self.args.importance_weights, rewards, scores.log_probs[:, 0], scores.lengths[:, 0])

    def _compare(self, scores: RewardScores, log_beta: Tensor) -> Means:
        """Both sides are averaged over the same tables. A reward with a target needs no expert beside its samples."""
        experts, shared = on_shared_tables(scores.experts, scores.samples[:, 0])
        return compare(experts, torch.where(scores.targets.isnan(), shared, scores.samples[:, 0]), log_beta)


def beaten_experts(scores: RewardScores, means: Means) -> Iterator[tuple[str, str]]:
    """Give the name of each reward on which the policy is ahead, with a warning that says what follows."""
    for name, target, expert, policy in zip(scores.names, scores.targets, means.expert, means.policy, strict=True):
        if target.isnan() and policy > expert + 1e-9:
            cause = f"the policy beats the experts on {name!r} ({policy:.3f} against {expert:.3f})"
            yield name, f"{cause}, so its weight falls; to keep it up, set reward_targets or min_reward_weights"
