"""The weight learner of `weight_learner="conditional"`."""

from typing import Any

import torch
from torch import Tensor

from irltt.errors import InputError
from irltt.irl.ascent import WeightAscent
from irltt.rewards.evidence import Remarks, evidence_of
from irltt.training.reward_learning.learner import RewardScores, WeightLearner, WeightUpdate


class ConditionalLearner(WeightLearner):
    """Learn signed weights that pick each expert's text out from among the samples for the same table.

    A reward's scale, offset and sign make no difference. `irl/conditional.py` has the fit, and `irl/ascent.py` the sum
    of the fits.
    """

    samples_per_table = 8
    is_conditional = True

    def setup(self, args: Any, names: list[str]) -> None:
        super().setup(args, names)
        if args.weight_learning_rate > 1:
            raise InputError("with weight_learner='conditional', weight_learning_rate is a share: at most 1")
        self.ascent = WeightAscent([name in (args.reward_targets or {}) for name in names], args.seed)
        self.remarks = Remarks(names)
        self.needs_decoded_texts = bool(args.reward_targets)  # a target is for the texts that users get
        self.has_started = False

    def update(self, weights: Tensor, scores: RewardScores) -> WeightUpdate:
        ascent, rate = self.ascent, self.args.weight_learning_rate
        # Scored against itself, a table's only reference would be told from the samples by that alone.
        experts = scores.experts.masked_fill(scores.self_scored, torch.nan)
        texts = torch.cat([experts[:, None], scores.samples], 1)
        ascent.observe(texts)
        if not self.has_started:
            ascent.start_from(None if scores.is_first else weights, scores.self_scored.all(0))
            self.has_started = True
        ascent.step(texts, scores.tables, rate)
        logs = {}
        if scores.decoded is not None:
            means = scores.decoded.nanmean(0)
            ascent.raise_multipliers(scores.targets - means, rate)
            known = (~means.isnan()).nonzero().flatten().tolist()
            logs = {f"rewards/{scores.names[column]}/decoded": means[column].item() for column in known}
        lacks_some = scores.samples.isnan().any((0, 1)) | scores.experts.isnan().any(0)
        self.remarks.make(ascent, lacks_some & ~scores.subsampled)
        self.remarks.about_size(len(scores.tables))
        evidence = evidence_of(ascent, scores.names)
        for name, floor in (self.args.min_reward_weights or {}).items():
            evidence["intervals"][name] = [max(floor, end) for end in evidence["intervals"][name]]
        return WeightUpdate(ascent.weights, logs=logs, evidence=evidence)

    def state_dict(self) -> dict[str, Any]:
        return self.ascent.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.ascent.load_state_dict(state)
        self.has_started = bool(self.ascent.counts.any())
