"""The weight learner of `weight_learner="conditional"`."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

from irltt.errors import InputError
from irltt.irl.evidence import Evidence
from irltt.irl.learner import RewardScores, Settings, WeightLearner, WeightUpdate
from irltt.irl.maths.ascent import WeightAscent
from irltt.irl.maths.gradient import Means, normalize
from irltt.rewards.specs import BUILT_IN

_FEWEST_TABLES = 8  # with half as many, the interval of a reward that is noise misses 0 in a third of all runs
_ENOUGH_TO_REMARK = 16  # tables; in fewer, a reward can be constant or a duplicate by chance


class ConditionalLearner(WeightLearner):
    """Learn signed weights that pick each expert's text out from among the samples for the same table.

    A reward's scale, offset and sign make no difference. `maths/conditional.py` has the fit, and `maths/ascent.py` the
    sum of the fits.
    """

    samples_per_table = 8
    needs_equal_references = needs_held_out_tests = True
    advantage_decimals = 5  # so that a reward's scale and offset do not even change the last bits
    schedule = {"steps_per_round": 10, "weight_updates_per_round": 1, "num_weight_samples": 64}  # many small updates

    def setup(self, args: Settings, names: list[str]) -> None:
        super().setup(args, names)
        if args.weight_learning_rate > 1:
            raise InputError("with weight_learner='conditional', weight_learning_rate is a share: at most 1")
        self.names, self.ascent = (
            names,
            WeightAscent([name in (args.reward_targets or {}) for name in names], args.seed),
        )
        self.needs_decoded_texts = bool(args.reward_targets)  # a target is for the texts that users get

    def observe(self, weights: Tensor, scores: RewardScores) -> WeightUpdate:
        """Take in what needs no demonstration: the rewards' spreads, and how far the texts are from the targets."""
        ascent, is_first, logs = self.ascent, not self.ascent.counts.any(), {}
        ascent.observe(scores.texts)
        if is_first:
            ascent.start_from(None if scores.is_first else weights, scores.self_scored.all(0))
        if scores.decoded is not None:
            means = scores.decoded.nanmean(0)
            ascent.raise_multipliers(scores.targets - means, self.args.weight_learning_rate * scores.share)
            known = (~means.isnan()).nonzero().flatten().tolist()
            logs = {f"rewards/{scores.names[column]}/decoded": means[column].item() for column in known}
        return WeightUpdate(ascent.weights, logs=logs, evidence=self._evidence() if ascent.compared.any() else {})

    def update(self, weights: Tensor, scores: RewardScores) -> WeightUpdate:
        self.ascent.step(scores.texts, scores.tables, self.args.weight_learning_rate * scores.share)
        return WeightUpdate(self.ascent.weights, evidence=self._evidence())

    def _evidence(self) -> Evidence:
        parts = {"intervals": self.ascent.intervals, "spreads": self.ascent.spreads}
        evidence = {key: dict(zip(self.names, values.tolist(), strict=True)) for key, values in parts.items()}
        for name, floor in (self.args.min_reward_weights or {}).items():
            evidence["intervals"][name] = [max(floor, end) for end in evidence["intervals"][name]]
        return evidence

    def constrained(self, weights: Tensor, floors: Tensor, args: Settings) -> Tensor | None:
        return normalize(weights, floors, "none")

    def comment(self, scores: RewardScores, means: Means) -> None:
        if scores.share == 1:
            self.end(len(scores.tables))
        if scores.share == 1 or len(scores.tables) >= min(self.args.num_weight_samples, _ENOUGH_TO_REMARK):
            lacks_some = (scores.samples.isnan().any((0, 1)) | scores.experts.isnan().any(0)) & ~scores.subsampled
            for column, name in enumerate(self.names):
                for remark in self._remarks_on(column, bool(lacks_some[column])):
                    self.remark(f"the reward {name!r} {remark}")

    def _remarks_on(self, column: int, lacks_some: bool) -> Iterator[str]:
        """Say why a reward's weight is not learned in the usual way, if it is not."""
        ascent = self.ascent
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

    def end(self, tables: int) -> None:
        if tables < _FEWEST_TABLES:
            self.remark(f"the weights are fitted to under {_FEWEST_TABLES} demonstrations, so distrust their intervals")

    def state_dict(self) -> dict[str, Any]:
        return self.ascent.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.ascent.load_state_dict(state)
