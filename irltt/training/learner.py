"""The reward-update step: compare experts and policy on the same tables, and move the weights."""

import logging
import math
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from irltt.errors import InputError
from irltt.irl.gradient import Comparison, compare, effective_sample_size, log_importance, on_shared_tables, total_reward
from irltt.irl.weights import next_multiplier, normalize
from irltt.training.mix import by_reward
from irltt.training.randomness import stream
from irltt.training.rollouts import Rollouts, matrix
from irltt.training.yardsticks import Yardsticks

logger = logging.getLogger(__name__)


class RewardLearner:
    """Holds the reward weights. They stay as they start unless `run_round` is called."""

    def __init__(self, rollouts: Rollouts, start: Mapping[str, float] | None) -> None:
        self.rollouts, self.args, self.names = rollouts, rollouts.args, rollouts.rewards.names
        self.yardsticks = Yardsticks(rollouts)
        self.targets = self._vector("reward_targets", self.args.reward_targets or {}, math.nan)
        self.floors = self._vector("min_reward_weights", self.args.min_reward_weights or {}, -math.inf)
        uniform = dict.fromkeys(self.names, 1 / len(self.names))
        self.weights = self._vector("reward_weights", uniform if start is None else start, None)
        # As in the authors' code, the first update starts from zero; uniform weights only stand in until it succeeds.
        self.from_zero = start is None
        self.multiplier = 1.0
        self.rounds_done = 0
        self._warned: set[str] = set()
        if self.args.stage == "irl":
            self._check_and_normalize()

    @property
    def named_weights(self) -> dict[str, float]:
        return dict(zip(self.names, self.weights.tolist(), strict=True))

    def run_round(self, number: int) -> Iterator[dict[str, float]]:
        """The weight updates that open round `number` (from 0), yielding a log for each. A round runs only once."""
        if number < self.rounds_done:
            return
        before = self.weights
        for update in range(self.args.weight_updates_per_round):
            comparison, facts = self._measure(number * self.args.weight_updates_per_round + update)
            self._step(comparison)
            yield {"irl/round": number + 1, **facts, **self._log(comparison)}
        if self.args.bleu_multiplier:
            bleu = self.names.index("bleu")
            change = (self.weights - before)[bleu].item()
            self.multiplier = next_multiplier(self.multiplier, comparison.policy[bleu].item(), change)
        self.rounds_done = number + 1

    def _measure(self, time: int) -> tuple[Comparison, dict[str, float]]:
        """One reference and one fresh sample for each of `num_weight_samples` tables."""
        corpus, rng = self.rollouts.corpus, stream(self.args.seed, "experts", time)
        indices = rng.permutation(corpus.referenced)[: self.args.num_weight_samples].tolist()
        expert = self.yardsticks.experts({index: int(rng.integers(len(corpus.targets[index]))) for index in indices})
        drawn = matrix(self.rollouts.each_table(lambda batch: self._draw(batch, time), indices, "Updating the weights"))
        log_q, lengths, policy = drawn[:, 0], drawn[:, 1], self.rollouts.rewards.scaled(drawn[:, 2:])
        if not log_q.isfinite().all():
            raise FloatingPointError("the model's probabilities are not finite, so the weights cannot be updated")
        log_beta = log_importance(self.args.importance_weights, total_reward(policy, self._origin), log_q, lengths)
        facts = {
            "irl/num_samples": len(indices),
            "irl/effective_sample_size": effective_sample_size(log_beta),
            "irl/mean_length": lengths.mean().item(),
        }
        expert, shared = on_shared_tables(expert, policy)
        policy = torch.where(self.targets.isnan(), shared, policy)  # a target needs no expert beside it
        return compare(expert, policy, log_beta), facts

    def _draw(self, indices: list[int], time: int) -> list[list[float]]:
        """For each table, a sample's log q, its length and its raw components."""
        samples = self.rollouts.sample(indices, 1, "weights", time)
        texts = [self.rollouts.corpus.completion(indices[sample.owner], sample.ids) for sample in samples]
        rows = self.rollouts.raw_components(texts).tolist()
        return [[sample.log_prob, len(sample.ids), *row] for sample, row in zip(samples, rows, strict=True)]

    @property
    def _origin(self) -> Tensor:
        return torch.zeros_like(self.weights) if self.from_zero else self.weights

    def _step(self, comparison: Comparison) -> None:
        self._warn_about(comparison)
        factors = torch.tensor([self.multiplier if name == "bleu" else 1.0 for name in self.names], dtype=torch.float64)
        goal = torch.where(self.targets.isnan(), comparison.expert * factors, self.targets)
        raw = self._origin + self.args.weight_learning_rate * Comparison(goal, comparison.policy).gradient
        weights = normalize(raw, self.floors, self.args.weight_normalization)
        if weights is None:
            logger.warning("no reward weight came out positive, so the previous weights are kept: %s", self.named_weights)
        else:
            self.weights, self.from_zero = weights, False

    def _warn_about(self, comparison: Comparison) -> None:
        for name, expert, policy, target in zip(self.names, comparison.expert, comparison.policy, self.targets, strict=True):
            if name in self._warned:
                continue
            if policy.isnan():
                logger.warning("reward %r applied to no table for both expert and policy, so it teaches nothing", name)
            elif target.isnan() and policy > expert + 1e-9:
                logger.warning(
                    "the policy beats the experts on %r (%.3f against %.3f), so its weight falls; "
                    "to keep it up, set reward_targets or min_reward_weights",
                    *(name, policy, expert),
                )
            else:
                continue
            self._warned.add(name)

    def _log(self, comparison: Comparison) -> dict[str, float]:
        logs = {"irl/bleu_multiplier": self.multiplier} if self.args.bleu_multiplier else {}
        for side, values in (("expert", comparison.expert), ("policy", comparison.policy), ("weight", self.weights)):
            pairs = zip(self.names, values.tolist(), strict=True)
            logs |= {f"rewards/{name}/{side}": value for name, value in pairs if not math.isnan(value)}
        return logs

    def _vector(self, setting: str, values: Any, default: float | None) -> Tensor:
        return torch.tensor(by_reward(setting, values, self.names, default), dtype=torch.float64)

    def _check_and_normalize(self) -> None:
        if self.args.bleu_multiplier and "bleu" not in self.names:
            raise InputError("bleu_multiplier needs the reward 'bleu'; add it, or leave the multiplier out")
        if self.args.weight_normalization == "simplex" and self.floors.clamp(min=0).sum() > 1 + 1e-9:
            raise InputError("min_reward_weights sum to more than 1, which the weights do not; lower them")
        weights = normalize(self.weights, self.floors, self.args.weight_normalization)
        if weights is None:
            raise InputError("reward_weights has no positive weight to start from; leave it out to start from zero")
        self.weights = weights

    def state(self) -> dict[str, Any]:
        own = {"from_zero": self.from_zero, "multiplier": self.multiplier, "rounds_done": self.rounds_done}
        return {**own, "yardsticks": self.yardsticks.state()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.from_zero, self.multiplier, self.rounds_done = state["from_zero"], state["multiplier"], state["rounds_done"]
        self.yardsticks.restore(state["yardsticks"])
