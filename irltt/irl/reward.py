"""`LearnedReward`: the weighted sum of named rewards that trains a generator and chooses among its texts."""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from irltt.errors import InputError, check_known, located
from irltt.faithfulness.judging.judge import as_house_style
from irltt.faithfulness.judging.style import HouseStyle
from irltt.irl.evidence import Evidence, as_logs
from irltt.irl.inside_trl import InsideTrl
from irltt.irl.learner import LearningSettings, RewardScores, Settings, WeightLearner, WeightUpdate, as_json
from irltt.irl.learners import LearnerSpec, resolve_learner
from irltt.irl.maths.loss import total_reward
from irltt.pretrained.saved import SavedReward
from irltt.rewards.reward_set import RewardSet
from irltt.rewards.specs import BUILT_IN, Reward, RewardSpecs, by_reward, namesakes, options_of, resolve_rewards


class LearnedReward:
    """A sum of several rewards, with weights that are learned from people's examples.

        reward = Σ weight · reward_func(completion)

    `IRLTrainer` trains on one, and `TableToText` chooses by one. It is also a reward function for TRL's `GRPOTrainer`
    and `RLOOTrainer`. With `demonstration_column`, it learns inside them, by comparing each demonstration with the
    trainer's own samples for the same prompt. docs/trl.md has the steps.

    Args:
        reward_funcs: The rewards, as `IRLTrainer` takes them. Your own are called as TRL would call them.
        reward_weights: A dict, or a list in the rewards' order. They are fixed, or else where learning starts.
        demonstration_column: The data set's column of good completions. It may be `None` in most rows.
        weight_learner: As in `IRLConfig`, but "conditional" by default.
        house_style: For `voice` and the judge, as in `Judge.from_pretrained`. By default it is the demonstrations'.
        reward_processing_classes: For each reward, the tokenizer of its reward model, or `None`.
        settings: `reward_targets`, `weight_learning_rate`, `num_weight_samples`, and the other `LearningSettings`.

    Attributes:
        rewards: The functions and their scales.
        values: The weights, in the order of `names`.
        evidence: How far the weights can be believed, as in `IRLTrainer.evidence`.

    Example:
        >>> def length(completions, **kwargs):
        ...     return [len(text) for text in completions]
        >>> LearnedReward([length], reward_weights=[-0.5])(prompts=["Hi."] * 2, completions=["Hello.", "Yo."])
        [-3.0, -1.5]
        >>> reward = LearnedReward([length], demonstration_column="ideal")
        >>> _ = reward(prompts=["Hi."] * 2, completions=["Hello there.", "Good day to you."], ideal=["Hey."] * 2)
        >>> reward.weights["length"] < 0
        True
    """

    __name__ = "learned_reward"  # TRL logs a reward under this

    def __init__(
        self,
        reward_funcs: RewardSpecs,
        reward_weights: Mapping[str, float] | Sequence[float] | None = None,
        *,
        demonstration_column: str | None = None,
        weight_learner: LearnerSpec = "conditional",
        house_style: Any = None,
        reward_processing_classes: Any = None,
        **settings: Any,
    ) -> None:
        self.rewards = RewardSet(resolve_rewards(reward_funcs, tokenizers=reward_processing_classes))
        self.names, self.demonstration_column = self.rewards.names, demonstration_column
        self.are_placeholders = reward_weights is None  # uniform weights stand in until the first update succeeds
        uniform = [1 / len(self.names) for _ in self.names]
        self.values = by_reward("reward_weights", uniform if reward_weights is None else reward_weights, self.names)
        self.evidence: Evidence = {}
        self.learner: WeightLearner | None = None
        self.is_new = True  # and so may still learn its scales; saved weights fit only the saved ones
        self.rewards.use_house_style(as_house_style(house_style))
        own = LearningSettings(**settings)
        if demonstration_column in ("prompt", "completion"):
            raise InputError(f"TRL passes no reward the column {demonstration_column!r}; rename the demonstrations'")
        if demonstration_column is not None:
            self.learn_with(resolve_learner(weight_learner), own)
        elif own.reward_targets:
            raise InputError("reward_targets needs demonstration_column; for fixed weights, give only reward_weights")

    @classmethod
    def from_pretrained(
        cls, run: str | os.PathLike[str], reward_funcs: RewardSpecs | None = None, **kwargs: Any
    ) -> Self:
        """Take the weights that a run learned. `run` is a folder, a checkpoint or a model on the Hub.

        Built-in rewards are made again by their names. Pass your own in `reward_funcs`, since no code is ever loaded.
        """
        saved = SavedReward.load(run := os.path.expanduser(run))
        given = resolve_rewards(reward_funcs or [], tokenizers=kwargs.pop("reward_processing_classes", None))
        if not os.path.isfile(run):
            kwargs.setdefault("house_style", HouseStyle.from_pretrained(run))
        with located(run):
            check_known("reward", given, saved.weights)
            return cls.from_saved(saved, given, **kwargs)

    @classmethod
    def from_saved(
        cls, saved: SavedReward, given: Mapping[str, Reward], names: Collection[str] | None = None, **kwargs: Any
    ) -> Self:
        """Rebuild a saved reward, or only its components `names`. A saved name is never imported."""
        names = saved.weights if names is None else names
        for name in (name for name in names if name not in given and not saved.is_built_in(name, BUILT_IN)):
            raise InputError(f"has a weight for {name!r}, which is not built in; pass it in reward_funcs")
        weights = {name: weight for name, weight in saved.weights.items() if name in names}
        reward = cls({name: given.get(name) or saved.options.get(name) for name in names}, weights, **kwargs)
        reward.rewards.ranges = {name: extremes for name, extremes in saved.scaling.items() if name in names}
        reward.evidence, reward.is_new = saved.evidence, False
        return reward

    def to_saved(self) -> SavedReward:
        funcs = self.rewards.rewards
        return SavedReward(self.weights, self.rewards.ranges, options_of(funcs), self.evidence, namesakes(funcs))

    def restore(self, saved: SavedReward) -> None:
        """Go back to the weights, scales and evidence that a checkpoint of this same reward holds."""
        self.values = by_reward("reward_weights", saved.weights, self.names)
        self.rewards.ranges, self.evidence = saved.scaling, saved.evidence

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write `reward_weights.json` and any house style, for `from_pretrained` and `IRLConfig.reward_weights`."""
        self.to_saved().save(Path(folder))
        self.rewards.house_style.save(Path(folder))

    @property
    def weights(self) -> dict[str, float]:
        """Each reward's present weight, in that reward's own units."""
        return dict(zip(self.names, self.values.tolist(), strict=True))

    def totals(self, components: Tensor) -> Tensor:
        """Give each text's reward from its scores, which have the shape (..., texts of one table, rewards)."""
        return total_reward(components, self.values)

    def learn_with(self, learner: WeightLearner, settings: Settings) -> None:
        """Have `learner` move the weights from now on."""
        self.learner, self.settings = learner, settings
        self.targets = by_reward("reward_targets", settings.reward_targets or {}, self.names, math.nan)
        self._floors = by_reward("min_reward_weights", settings.min_reward_weights or {}, self.names, -math.inf)
        learner.setup(settings, self.names)
        if (start := learner.constrained(self.values, self._floors, settings)) is None:
            raise InputError("reward_weights has no positive weight to start from; leave it out to start from zero")
        self.values = start

    def learn(self, new: RewardScores, demonstrated: RewardScores | None) -> dict[str, float]:
        """Move the weights, and return what to log.

        Args:
            new: The scores that the learner has not seen, whether or not their tables have a demonstration.
            demonstrated: The scores to update the weights on, if there is a new demonstration.
        """
        assert self.learner is not None
        learner, logs = self.learner, dict[str, float]()
        with located(f"weight_learner {type(learner).__name__}"):
            if (update := learner.observe(self.values.clone(), new)) is not None:
                logs |= self._take(update)
            if demonstrated is not None:
                logs |= self._take(update := learner.update(self.values.clone(), demonstrated))
                means = update.means or demonstrated.means()
                learner.comment(demonstrated, means)
                logs |= self._by_name("expert", means.expert) | self._by_name("policy", means.policy)
        as_json(learner)  # state that cannot be saved shows now, and not at the first checkpoint
        return logs | self._by_name("weight", self.values) | as_logs(self.evidence)

    def _take(self, update: WeightUpdate) -> dict[str, float]:
        """Check a learner's answer, since the learner may be a user's, and take its weights within their bounds."""
        assert self.learner is not None
        if not isinstance(update, WeightUpdate):
            raise InputError(f"update returned {type(update).__name__}; return WeightUpdate(weights)")
        proposed = torch.as_tensor(update.weights, dtype=torch.float64, device="cpu").detach()
        if proposed.shape != self.values.shape or not proposed.isfinite().all():
            raise InputError(f"gave {proposed.tolist()}; give a finite weight for each of {self.names}")
        if (values := self.learner.constrained(proposed, self._floors, self.settings)) is None:
            self.learner.remark(f"no reward weight came out positive, so the previous ones are kept: {self.weights}")
        else:
            self.values, self.are_placeholders = values, False
        self.evidence = update.evidence
        return update.logs

    def _by_name(self, key: str, values: Tensor) -> dict[str, float]:
        pairs = zip(self.names, values.tolist(), strict=True)
        return {f"rewards/{name}/{key}": value for name, value in pairs if not math.isnan(value)}

    def __call__(
        self, prompts: list[Any], completions: list[Any], completion_ids: Any = None, **kwargs: Any
    ) -> list[float | None]:
        """Score a batch as TRL's trainers ask for it, and learn from its demonstrations."""
        if self.are_placeholders and self.learner is None:
            raise InputError("learning the weights needs demonstration_column; for fixed weights, give reward_weights")
        return self.inside_trl.score(prompts, completions, completion_ids or [[]] * len(prompts), kwargs)

    @cached_property
    def inside_trl(self) -> InsideTrl:
        return InsideTrl(self)
