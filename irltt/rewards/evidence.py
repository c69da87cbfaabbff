"""Say how far the conditional learner's weights can be believed, and name the rewards that it could not learn."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from irltt.irl.ascent import WeightAscent
from irltt.irl.conditional import expert_first
from irltt.rewards.specs import BUILT_IN

logger = logging.getLogger(__name__)

Evidence = dict[str, Any]  # as `SavedReward.evidence` holds it
_FEWEST_TABLES = 8  # with half as many, the interval of a reward that is noise misses 0 in a third of all runs


def evidence_of(ascent: WeightAscent, names: Sequence[str]) -> Evidence:
    parts = {"intervals": ascent.intervals, "spreads": ascent.spreads}
    return {key: dict(zip(names, values.tolist(), strict=True)) for key, values in parts.items()}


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


class Remarks:
    """Warns, once for each reward and cause, of a reward whose weight is not learned in the usual way."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._given: set[str] = set()

    def make(self, ascent: WeightAscent, lacks_some: Tensor) -> None:
        """`lacks_some` is true for each reward that returned `None` for one of the latest texts."""
        for column, name in enumerate(self.names):
            for remark in self._about(ascent, column, bool(lacks_some[column])):
                self.once(f"the reward {name!r} {remark}")

    def about_size(self, tables: int) -> None:
        if tables < _FEWEST_TABLES:
            self.once(f"the weights are fitted to under {_FEWEST_TABLES} demonstrations, so distrust their intervals")

    def once(self, message: str) -> None:
        if message not in self._given:
            logger.warning("%s", message)
            self._given.add(message)

    def _about(self, ascent: WeightAscent, column: int, lacks_some: bool) -> Iterator[str]:
        if ascent.held[column] or ascent.unsized[column]:
            yield (
                "would score a demonstration against itself, so its weight is held fixed and not learned; IRLTrainer "
                "learns it where tables have several references"
            )
        elif not ascent.compared[column]:
            yield "has given no score to a demonstration, so its weight is not learned"
        elif not ascent.spreads[column]:
            yield "has been the same for all the texts of each table, so it teaches nothing until it varies"
        elif lacks_some:
            yield "returned None for some texts, so its weight is learned from the others"
        if earlier := ascent.duplicates[column, :column].nonzero().flatten().tolist():
            yield f"duplicates {self.names[earlier[0]]!r}, so the two share one weight; one of them is enough"
        if self.names[column] in BUILT_IN and ascent.intervals[column, 1] < 0:
            yield (
                "gets a negative weight, which trains the model to score lower on it, as the demonstrations do; if you "
                "do not want that, give it a goal in reward_targets"
            )
