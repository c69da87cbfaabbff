"""`Learning` stands between a `LearnedReward` and its `WeightLearner`, which may be a user's."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from irltt.errors import InputError, located
from irltt.irl.evidence import as_logs
from irltt.irl.feedback import Judged, scored_pairs
from irltt.irl.learner import Prior, RewardScores, Settings, WeightLearner, WeightUpdate, as_json
from irltt.irl.learners import learner_name
from irltt.irl.maths.peaks import Peaks
from irltt.rewards.specs import by_reward

if TYPE_CHECKING:
    from irltt.irl.reward import LearnedReward

_STATED = ("num_weight_samples", "weight_learning_rate", "reward_directions", "reward_targets", "min_reward_weights")
_MOSTLY = 0.5
_REPEATS = (
    "{:.0%} of the samples merely repeat their demonstration, so the weights can learn little from them; fine-tune for "
    "fewer epochs, or give this stage demonstrations that the model was not trained on"
)


class Learning:
    """Hands scores to the learner, checks its answers, and puts them into the reward."""

    def __init__(self, reward: "LearnedReward", learner: WeightLearner, settings: Settings) -> None:
        self.reward, self.learner, self.settings, names = reward, learner, settings, reward.names
        self.targets = by_reward("reward_targets", settings.reward_targets or {}, names, math.nan)
        self._floors = by_reward("min_reward_weights", settings.min_reward_weights or {}, names, -math.inf)
        stated = by_reward("reward_directions", settings.reward_directions or {}, names, math.nan)
        if not (stated.isnan() | (stated == stated.sign())).all():
            raise InputError("reward_directions: give 1 if more is better, -1 if less is, or 0 to have it learned")
        reward.directions = stated.where(~stated.isnan(), reward.directions.where(self.targets.isnan(), 1.0))
        learner.prior = Prior(reward.directions, None if reward.are_placeholders else reward.values, reward.peaks)
        learner.setup(settings, names)
        if (start := learner.constrained(reward.values, self._floors, settings)) is None:
            raise InputError("reward_weights has no positive weight to start from; leave it out to start from zero")
        reward.values, reward.evidence = start, {}
        stated_settings = {name: getattr(settings, name) for name in _STATED}  # for the model card
        self.stated = {name: value for name, value in stated_settings.items() if value or value == 0}

    def learn(self, new: RewardScores, demonstrated: RewardScores | None, demonstrations: int) -> dict[str, float]:
        """Move the weights, and return what to log.

        Args:
            new: The scores that the learner has not seen, whether or not their tables have a demonstration.
            demonstrated: The scores to update the weights on, if there is a new demonstration.
            demonstrations: How many tables with one the learner has had in all.
        """
        reward, learner, logs = self.reward, self.learner, dict[str, float]()
        with located(f"weight_learner {type(learner).__name__}"):
            if (update := learner.observe(reward.values.clone(), new)) is not None:
                logs |= self._take(update)
            if demonstrated is not None:
                logs |= self._take(update := learner.update(reward.values.clone(), demonstrated))
                means = update.means or demonstrated.means()
                learner.comment(demonstrated, means)
                logs |= self._by_name("expert", means.expert) | self._by_name("policy", means.policy)
        as_json(learner)  # state that cannot be saved shows now, and not at the first checkpoint
        reward.evidence = reward.evidence | {"demonstrations": demonstrations, "settings": self.stated}
        return logs | self._by_name("weight", reward.values) | as_logs(reward.evidence)

    def learn_from_feedback(self, texts: Sequence[Judged], score: Callable[[Sequence[Judged]], Tensor]) -> bool:
        """Move the weights to suit these texts, and tell whether they could teach anything."""
        if texts and not self.learner.takes_feedback:
            self.learner.remark("only weight_learner='conditional' learns from choices, labels, ratings and edits")
        if not self.learner.takes_feedback or (pairs := scored_pairs(texts, score)) is None:
            return False
        self._take(self.learner.update_on_feedback(pairs))
        counts = Counter(each.kind for each in texts if each.value or each.kind != "choice")
        self.reward.evidence = self.reward.evidence | {"feedback": dict(counts)}
        return True

    def as_scores(self, texts: Tensor, lengths: Tensor, tables: list[int], share: float) -> RewardScores:
        """Wrap the scores of texts whose probabilities are unknown. Each table's first text is its demonstration."""
        names = self.reward.names
        is_held = torch.tensor([name in self.reward.rewards.needing_references for name in names])
        return RewardScores(
            names=names,
            experts=texts[:, 0],
            samples=texts[:, 1:],
            log_probs=torch.full_like(lengths, torch.nan),
            lengths=lengths,
            decoded=texts[:, 1:].nanmean(1) if self.learner.needs_decoded_texts else None,
            self_scored=is_held.expand(len(texts), -1),
            targets=self.targets,
            subsampled=torch.zeros_like(is_held),
            is_first=self.reward.are_placeholders,
            tables=tables,
            share=share,
        )

    def note_repeats(self, share: float) -> dict[str, float]:
        """Take the share of the samples that are their table's demonstration, word for word. Return what to log."""
        if share > _MOSTLY:
            self.learner.remark(_REPEATS.format(share), _REPEATS)
        return {"irl/repeated_demonstrations": share}

    def _take(self, update: WeightUpdate) -> dict[str, float]:
        """Check a learner's answer, and take its weights within their bounds."""
        reward, learner = self.reward, self.learner
        if not isinstance(update, WeightUpdate):
            raise InputError(f"update returned {type(update).__name__}; return WeightUpdate(weights)")
        proposed = torch.as_tensor(update.weights, dtype=torch.float64, device="cpu").detach()
        if proposed.shape != reward.values.shape or not proposed.isfinite().all():
            raise InputError(f"gave {proposed.tolist()}; give a finite weight for each of {reward.names}")
        if (values := learner.constrained(proposed, self._floors, self.settings)) is None:
            learner.remark(f"no reward weight came out positive, so the previous ones are kept: {reward.weights}")
        else:
            reward.values, reward.are_placeholders = values, False
        reward.peaks, reward.is_standardized = update.peaks or Peaks.of([{}] * len(proposed)), learner.standardizes
        tops = zip(reward.names, reward.peaks.tops(reward.values).tolist(), strict=True)
        best = {name: top for name, top in tops if not math.isnan(top)}
        reward.evidence = reward.evidence | update.evidence | {"learner": learner_name(learner), "best": best}
        return update.logs

    def _by_name(self, key: str, values: Tensor) -> dict[str, float]:
        pairs = zip(self.reward.names, values.tolist(), strict=True)
        return {f"rewards/{name}/{key}": value for name, value in pairs if not math.isnan(value)}
