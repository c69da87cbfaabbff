"""Say how far learned weights can be believed, and whether they met their targets."""

import logging
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from irltt.irl.maths.conditional import expert_first

logger = logging.getLogger(__name__)

Evidence = dict[str, Any]  # as `SavedReward.evidence` holds it


def ranking_test(scores: Tensor, weights: Tensor) -> dict[str, float]:
    """How often the learned weights rank the expert first, and how often equal weights do."""
    tried = {"learned": weights, "uniform": torch.ones_like(weights)}
    shares = {name: expert_first(scores, own) for name, own in tried.items()}
    return shares | {"tables": len(scores), "texts": scores.shape[1]}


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
