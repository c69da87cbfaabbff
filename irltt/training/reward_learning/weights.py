"""The reward weights of a run: where they start, and how they move."""

import logging
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from irltt.errors import InputError, located, unknown
from irltt.irl.gradient import Comparison
from irltt.irl.shortfall import shortfall_shares
from irltt.irl.weights import next_multiplier, normalize
from irltt.training.config import IRLConfig

logger = logging.getLogger(__name__)


class RewardWeights:
    def __init__(self, names: Sequence[str], args: IRLConfig, start: Mapping[str, float] | None) -> None:
        self.names, self.args = list(names), args
        self.targets = self._vector("reward_targets", args.reward_targets or {}, math.nan)
        self.floors = self._vector("min_reward_weights", args.min_reward_weights or {}, -math.inf)
        self.shares = self._vector("reward_shares", args.reward_shares or {}, 1.0)
        if not ((self.shares > 0) & (self.shares <= 1)).all():
            raise InputError(f"reward_shares must be above 0 and at most 1, got {args.reward_shares}")
        self.set_weights(dict.fromkeys(names, 1 / len(names)) if start is None else start)
        # As in the authors' code, the first update starts from zero; uniform weights only stand in until it succeeds.
        self.from_zero = start is None
        self.multiplier = 1.0
        if args.stage == "irl":
            self._check_and_normalize()

    def set_weights(self, weights: Mapping[str, float]) -> None:
        self.weights = self._vector("reward_weights", weights, None)

    @property
    def named_weights(self) -> dict[str, float]:
        return dict(zip(self.names, self.weights.tolist(), strict=True))

    @property
    def origin(self) -> Tensor:
        """The weights from which the next step starts."""
        return torch.zeros_like(self.weights) if self.from_zero else self.weights

    def step(self, comparison: Comparison) -> None:
        """With the experts' BLEU scaled by the multiplier, and targets in place of experts."""
        factors = self.weights.new_tensor([self.multiplier if name == "bleu" else 1.0 for name in self.names])
        goal = torch.where(self.targets.isnan(), comparison.expert * factors, self.targets)
        comparison, rate = Comparison(goal, comparison.policy), self.args.weight_learning_rate
        if self.args.weight_learner == "paper":
            raw = self.origin + rate * comparison.gradient  # eq. 3
        else:
            shares = shortfall_shares(comparison)
            raw = self.weights if shares is None else self.weights.lerp(shares, 1.0 if self.from_zero else rate)
        weights = normalize(raw, self.floors, self.args.weight_normalization)
        if weights is None:
            logger.warning("no reward weight came out positive, so the previous ones are kept: %s", self.named_weights)
        else:
            self.weights, self.from_zero = weights, False

    def end_round(self, comparison: Comparison, weights_before: Tensor) -> None:
        if self.args.bleu_multiplier:
            bleu = self.names.index("bleu")
            change = (self.weights - weights_before)[bleu].item()
            self.multiplier = next_multiplier(self.multiplier, comparison.policy[bleu].item(), change)

    def _vector(self, setting: str, values: Any, default: float | None) -> Tensor:
        """A setting's number for each reward. Without a `default`, it must name them all."""
        with located(setting):
            if not isinstance(values, Mapping):
                raise InputError(f"expected a dict such as {{{self.names[0]!r}: 0.5}}, got {values!r}")
            for name, value in values.items():
                if name not in self.names:
                    raise unknown("reward", name, self.names)
                if not isinstance(value, Real) or not math.isfinite(value):
                    raise InputError(f"{name!r} must be a finite number, got {value!r}")
            if default is None and (missing := [name for name in self.names if name not in values]):
                raise InputError(f"no weight for {', '.join(missing)}; give one for every reward")
        return torch.tensor([values.get(name, default) for name in self.names], dtype=torch.float64)

    def _check_and_normalize(self) -> None:
        if self.args.bleu_multiplier and "bleu" not in self.names:
            raise InputError("bleu_multiplier needs the reward 'bleu'; add it, or leave the multiplier out")
        if self.args.weight_normalization == "simplex" and self.floors.clamp(min=0).sum() > 1 + 1e-9:
            raise InputError("min_reward_weights sum to more than 1, which the weights do not; lower them")
        weights = normalize(self.weights, self.floors, self.args.weight_normalization)
        if weights is None:
            raise InputError("reward_weights has no positive weight to start from; leave it out to start from zero")
        self.weights = weights
