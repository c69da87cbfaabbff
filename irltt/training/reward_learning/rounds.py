"""The reward-update step: compare experts and policy on the same tables, and move the weights."""

import logging
import math
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from irltt.irl.gradient import (
    Comparison,
    compare,
    effective_sample_size,
    log_importance,
    on_shared_tables,
    total_reward,
)
from irltt.runtime.randomness import stream
from irltt.training.reward_learning.baselines import BaselineScores
from irltt.training.reward_learning.subsampling import RewardSubsampler
from irltt.training.reward_learning.weights import RewardWeights
from irltt.training.rollouts import Rollouts, matrix

logger = logging.getLogger(__name__)


class RewardLearner:
    """The mix stays as it starts unless `run_round` is called."""

    def __init__(self, rollouts: Rollouts, mix: RewardWeights) -> None:
        self.rollouts, self.args, self.mix = rollouts, rollouts.args, mix
        self.economy = RewardSubsampler(mix.shares, rollouts.corpus, self.args.seed)
        self.yardsticks = BaselineScores(rollouts, self.economy)
        self.rounds_done = 0
        self._warned: set[str] = set()

    def run_round(self, number: int) -> Iterator[dict[str, float]]:
        """The weight updates that open round `number` (from 0), yielding a log for each. A round runs only once."""
        if number < self.rounds_done:
            return
        before = self.mix.weights
        for update in range(self.args.weight_updates_per_round):
            comparison, facts = self._measure(number * self.args.weight_updates_per_round + update)
            self._warn_about(comparison)
            self.mix.step(comparison)
            yield {"irl/round": number + 1, **facts, **self._log(comparison)}
        self.mix.end_round(comparison, before)
        self.rounds_done = number + 1

    def _measure(self, time: int) -> tuple[Comparison, dict[str, float]]:
        """One reference and one fresh sample for each of `num_weight_samples` tables."""
        indices, expert = self._experts(time)
        drawn = matrix(self.rollouts.each_table(lambda batch: self._draw(batch, time), indices, "Updating the weights"))
        log_q, lengths, policy = drawn[:, 0], drawn[:, 1], self.rollouts.rewards.scaled(drawn[:, 2:])
        if not log_q.isfinite().all():
            raise FloatingPointError("the model's probabilities are not finite, so the weights cannot be updated")
        totals = total_reward(self.economy.filled(policy), self.mix.origin)
        log_beta = log_importance(self.args.importance_weights, totals, log_q, lengths)
        facts = {
            "irl/num_samples": len(indices),
            "irl/effective_sample_size": effective_sample_size(log_beta),
            "irl/mean_length": lengths.mean().item(),
        }
        expert, shared = on_shared_tables(expert, policy)
        policy = torch.where(self.mix.targets.isnan(), shared, policy)  # a target needs no expert beside it
        return compare(expert, policy, log_beta), facts

    def _experts(self, time: int) -> tuple[list[int], Tensor]:
        """The update's tables, and the components of one reference of each."""
        corpus, rng = self.rollouts.corpus, stream(self.args.seed, "experts", time)
        indices = self.economy.first_of(rng.permutation(corpus.referenced).tolist(), self.args.num_weight_samples)
        return indices, self.yardsticks.experts({i: int(rng.integers(len(corpus.targets[i]))) for i in indices})

    def _draw(self, indices: list[int], time: int) -> list[list[float]]:
        """For each table, a sample's log q, its length and its raw components."""
        samples = self.rollouts.sample(indices, 1, "weights", time)
        texts = [self.rollouts.corpus.completion(indices[sample.owner], sample.ids) for sample in samples]
        rows = self.rollouts.raw_components(texts, self.economy.in_panel(indices)).tolist()
        return [[sample.log_prob, len(sample.ids), *row] for sample, row in zip(samples, rows, strict=True)]

    def _warn_about(self, comparison: Comparison) -> None:
        for column, name in enumerate(self.mix.names):
            expert, policy = comparison.expert[column], comparison.policy[column]
            if name in self._warned:
                continue
            if policy.isnan():
                logger.warning("reward %r applied to no table for both expert and policy, so it teaches nothing", name)
            elif self.mix.targets[column].isnan() and policy > expert + 1e-9:
                logger.warning(
                    "the policy beats the experts on %r (%.3f against %.3f), so its weight falls; "
                    "to keep it up, set reward_targets or min_reward_weights",
                    *(name, policy, expert),
                )
            else:
                continue
            self._warned.add(name)

    def _log(self, comparison: Comparison) -> dict[str, float]:
        logs = {"irl/bleu_multiplier": self.mix.multiplier} if self.args.bleu_multiplier else {}
        for side, values in (
            ("expert", comparison.expert),
            ("policy", comparison.policy),
            ("weight", self.mix.weights),
        ):
            pairs = zip(self.mix.names, values.tolist(), strict=True)
            logs |= {f"rewards/{name}/{side}": value for name, value in pairs if not math.isnan(value)}
        return logs

    def state(self) -> dict[str, Any]:
        own = {"from_zero": self.mix.from_zero, "multiplier": self.mix.multiplier, "rounds_done": self.rounds_done}
        return {**own, "yardsticks": self.yardsticks.state()}

    def begin(self, state: Mapping[str, Any] | None) -> None:
        """Get ready to train: from the start, or from a checkpoint's `state`."""
        self.rounds_done = state["rounds_done"] if state else 0
        if state:
            self.mix.from_zero, self.mix.multiplier = state["from_zero"], state["multiplier"]
            self.yardsticks.restore(state["yardsticks"])
        self.yardsticks.prepare()
