"""The default weight learner, `weight_learner="conditional"`."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from irltt.errors import InputError
from irltt.irl.evidence import equal_weights, ranked_first
from irltt.irl.learner import RewardScores, Settings, WeightLearner, WeightUpdate, matrix
from irltt.irl.maths.ascent import WeightAscent
from irltt.irl.maths.gradient import Means, normalize
from irltt.irl.maths.preferences import Pairs

_FEWEST_TABLES = 8  # under this, even the width of an interval is a guess
_ENOUGH_TO_REMARK = 16  # tables; in fewer, a reward can be constant or a duplicate by chance


class ConditionalLearner(WeightLearner):
    """Learn the weights that pick the texts that people wrote or preferred out from among those that they did not.

    A reward's scale and offset make no difference. `maths/conditional.py` has the fit, and `maths/ascent.py` says how
    the prior and the fits add up.
    """

    samples_per_table = 8
    needs_equal_references = needs_held_out_tests = standardizes = takes_feedback = True

    def setup(self, args: Settings, names: list[str]) -> None:
        super().setup(args, names)
        if args.weight_learning_rate > 1:
            raise InputError("with weight_learner='conditional', weight_learning_rate is a share: at most 1")
        if args.importance_weights != "policy":
            raise InputError("importance_weights belongs to weight_learner='paper'; set that too, or leave it out")
        self.names, self.ascent = names, WeightAscent(self.prior.directions, args.seed)
        if self.prior.weights is not None:
            self.ascent.start_from(self.prior.weights, self.prior.peaks)
        self.needs_decoded_texts = bool(args.reward_targets)  # a target is for the texts that users get
        self.needs_undescribed_tables = args.weight_learning_rate > 0

    def observe(self, weights: Tensor, scores: RewardScores) -> WeightUpdate:
        """Take in what needs no demonstration: the rewards' spreads, and how far the texts are from the targets."""
        self.ascent.observe(scores.texts)
        if scores.decoded is None:
            return self._update()
        means = scores.decoded.nanmean(0)
        self.ascent.raise_multipliers(scores.targets - means, self.args.weight_learning_rate * scores.share)
        known = (~means.isnan()).nonzero().flatten().tolist()
        return self._update({f"rewards/{scores.names[column]}/decoded": means[column].item() for column in known})

    def update(self, weights: Tensor, scores: RewardScores) -> WeightUpdate:
        self.ascent.step(scores.texts, scores.tables, self.args.weight_learning_rate * scores.share, scores.undescribed)
        return self._update()

    def update_on_feedback(self, pairs: Pairs) -> WeightUpdate:
        self.ascent.observe(pairs.scores * math.sqrt(2))  # two texts lie nearer to their own mean than many do
        accuracy = self._held_out_accuracy(pairs)
        self.ascent.judge(pairs)
        for name in (name for name, spread in zip(self.names, self.ascent.spreads, strict=True) if not spread):
            self.remark(f"the reward {name!r} is the same for the better and the worse texts, so it stays as it began")
        if not self.ascent.weights.any():
            self.remark("no reward tells the better texts from the worse, so every weight is 0; add other rewards")
        update = self._update()
        update.evidence |= {"held_out_feedback": accuracy} if accuracy else {}
        return update

    def _held_out_accuracy(self, pairs: Pairs) -> dict[str, float]:
        """How often weights that were fitted to other tables put the better text first, and how often equal ones do."""
        equal, right = equal_weights(self.ascent.spreads, self.ascent.directions), []
        for fitted, tested in pairs.folds():
            ascent, scores = copy.copy(self.ascent), pairs.scores[tested]
            ascent.judge(pairs[fitted])
            tried = (ascent.peaks.parts(scores, ascent.weights), scores * equal)
            right.append(torch.stack([ranked_first(parts) for parts in tried], 1))
        if not right:
            return {}
        learned, uniform = torch.cat(right).mean(0).tolist()
        return {"learned": learned, "uniform": uniform, "pairs": sum(map(len, right))}

    def _update(self, logs: dict[str, float] | None = None) -> WeightUpdate:
        parts = {"intervals": self.ascent.intervals, "spreads": self.ascent.spreads}
        evidence = {key: dict(zip(self.names, values.tolist(), strict=True)) for key, values in parts.items()}
        for name, floor in (self.args.min_reward_weights or {}).items():
            evidence["intervals"][name] = [max(floor, end) for end in evidence["intervals"][name]]
        return WeightUpdate(self.ascent.weights, logs=logs or {}, evidence=evidence, peaks=self.ascent.peaks)

    def constrained(self, weights: Tensor, floors: Tensor, args: Settings) -> Tensor | None:
        return normalize(weights, floors, "none")

    def comment(self, scores: RewardScores, means: Means) -> None:
        if scores.share == 1:
            self.end(len(scores.tables))
        if scores.share == 1 or len(scores.tables) >= min(self.args.num_weight_samples, _ENOUGH_TO_REMARK):
            lacks_some = (scores.samples.isnan().any((0, 1)) | scores.experts.isnan().any(0)) & ~scores.subsampled
            for column, name in enumerate(self.names):
                for remark in self._remarks_on(
                    column, bool(lacks_some[column]), bool(scores.self_scored[:, column].all())
                ):
                    self.remark(f"the reward {name!r} {remark}")

    def _remarks_on(self, column: int, lacks_some: bool, is_self_scored: bool) -> Iterator[str]:
        """Say why a reward's weight is not learned in the usual way, if it is not."""
        ascent = self.ascent
        if is_self_scored and not ascent.compared[column]:
            yield (
                "would score a demonstration against itself, so it keeps its starting weight; IRLTrainer learns it "
                "where tables have several references"
            )
        elif not ascent.compared[column]:
            yield "has given no score to a demonstration, so its weight is not learned"
        elif not ascent.spreads[column]:
            yield "has been the same for all the texts of each table, so it teaches nothing until it varies"
        elif lacks_some:
            yield "returned None for some texts, so its weight is learned from the others"
        if earlier := ascent.duplicates[column, :column].nonzero().flatten().tolist():
            yield f"duplicates {self.names[earlier[0]]!r}, so the two share one weight; one of them is enough"

    def end(self, tables: int) -> None:
        if tables < _FEWEST_TABLES:
            self.remark(f"the weights are fitted to under {_FEWEST_TABLES} demonstrations, so distrust their intervals")

    def state_dict(self) -> dict[str, Any]:
        return self.ascent.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.ascent.load_state_dict(self._from_before_priors(state) if "held" in state else state)

    def _from_before_priors(self, state: dict[str, Any]) -> dict[str, Any]:
        """Such a run had no prior, bends or quick mean, and only its targets had a direction. It goes on so."""
        learned, size = matrix(state["learned"]), len(self.names)
        scaled = learned[0] / matrix(state["counts"]).clamp(min=1).sqrt()
        base = torch.zeros(1 + len(learned), 2 * size, dtype=torch.float64)
        base[0, :size] = matrix(state["held"]) * ((scaled @ matrix(state["products"]) @ scaled).sqrt() or 1)
        return {key: state[key] for key in ("products", "counts", "compared", "multipliers")} | {
            "directions": [name in (self.args.reward_targets or {}) for name in self.names],
            "may_bend": [0] * size,
            "learned": [torch.cat([learned, torch.zeros_like(learned)], 1).tolist()],
            "judged": base.tolist(),
            "paces": [1],
            "masses": [1],
        }
