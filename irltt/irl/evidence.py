"""Say how far learned weights can be believed, and whether they met their targets."""

import logging
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from irltt.irl.maths.conditional import comparable, expert_first

logger = logging.getLogger(__name__)

Evidence = dict[str, Any]  # as `SavedReward.evidence` holds it


def equal_weights(spreads: Tensor, directions: Tensor) -> Tensor:
    """The rival of learned weights: every reward standardised, and counted as it stands unless less is better."""
    return spreads.reciprocal().nan_to_num(posinf=0.0) * directions.where(directions != 0, 1.0)


def ranked_first(parts: Tensor) -> Tensor:
    """Whether each set's first text has the highest total, given the rewards' parts as (sets, texts, rewards)."""
    return expert_first(comparable(parts).sum(2))


def as_logs(evidence: Evidence) -> dict[str, float]:
    logs: dict[str, float] = {}
    for name, (low, high) in evidence.get("intervals", {}).items():
        own = {"weight_low": low, "weight_high": high, "spread": evidence["spreads"][name]}
        logs |= {f"rewards/{name}/{key}": value for key, value in own.items()}
    if test := evidence.get("held_out"):
        logs |= {"irl/expert_first": test["learned"], "irl/expert_first_uniform": test["uniform"]}
    return logs


def check_targets(targets: Mapping[str, float], means: Mapping[str, float], measured_on: str) -> Evidence:
    """Warn of each target that the finished model misses, and return what it reached."""
    for name, target in targets.items():
        if not means[name] >= target:
            logger.warning(
                "the target for %r was not met: the mean on %s is %.4g, and the target is %.4g; train for longer, "
                "raise weight_learning_rate, or lower the target",
                *(name, measured_on, means[name], target),
            )
    return {name: {"target": target, "reached": means[name], "on": measured_on} for name, target in targets.items()}
