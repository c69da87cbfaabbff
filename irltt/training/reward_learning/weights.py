"""The reward weights of a stage, with the settings that name a number for each reward."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from irltt.errors import InputError
from irltt.irl.weights import normalize
from irltt.rewards.specs import by_reward
from irltt.training.config import IRLConfig

logger = logging.getLogger(__name__)


class RewardWeights:
    """The weights φ of eq. 1, and each reward's target, floor and share, as tensors in the order of `names`."""

    def __init__(
        self, names: Sequence[str], args: IRLConfig, start: Mapping[str, float] | None, are_signed: bool = False
    ) -> None:
        self.normalization = "none" if are_signed else args.weight_normalization
        self.evidence: dict[str, Any] = {}  # how far the present weights can be believed; see `SavedReward`
        self.names, self.args, self._has_warned = list(names), args, False
        self.targets = by_reward("reward_targets", args.reward_targets or {}, self.names, math.nan)
        self.floors = by_reward("min_reward_weights", args.min_reward_weights or {}, self.names, -math.inf)
        self.shares = by_reward("reward_shares", args.reward_shares or {}, self.names, 1.0)
        if not ((self.shares > 0) & (self.shares <= 1)).all():
            raise InputError(f"reward_shares must be above 0 and at most 1, got {args.reward_shares}")
        self.set(dict.fromkeys(names, 1 / len(names)) if start is None else start)
        self.are_placeholders = start is None  # uniform weights stand in until the first update succeeds
        if args.stage == "irl":
            self._check_and_normalize()

    def set(self, weights: Mapping[str, float]) -> None:
        self.values = by_reward("reward_weights", weights, self.names)

    def by_name(self) -> dict[str, float]:
        return dict(zip(self.names, self.values.tolist(), strict=True))

    def move_to(self, proposed: Tensor, quietly: bool = True) -> None:
        """Take a learner's weights, after raising them to their floors and normalising them."""
        values = self._normalized(proposed, quietly)
        if values is None:
            logger.warning("no reward weight came out positive, so the previous ones are kept: %s", self.by_name())
        else:
            self.values, self.are_placeholders = values, False

    def _normalized(self, values: Tensor, quietly: bool) -> Tensor | None:
        if self.normalization == "simplex" and (values < 0).any() and not (quietly or self._has_warned):
            logger.warning("negative reward weights are set to 0; to keep them, set weight_normalization='none'")
            self._has_warned = True
        return normalize(values, self.floors, self.normalization)

    def _check_and_normalize(self) -> None:
        if self.normalization == "simplex" and self.floors.clamp(min=0).sum() > 1 + 1e-9:
            raise InputError("min_reward_weights sum to more than 1, which the weights do not; lower them")
        weights = self._normalized(self.values, quietly=False)
        if weights is None:
            raise InputError("reward_weights has no positive weight to start from; leave it out to start from zero")
        self.values = weights
