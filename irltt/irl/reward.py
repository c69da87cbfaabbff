"""`LearnedReward`: the weighted sum of named rewards that trains a generator and chooses among its texts."""

import math
import os
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from irltt.errors import InputError, check_known, located
from irltt.faithfulness.judging.judge import as_house_style
from irltt.faithfulness.judging.style import HouseStyle
from irltt.hub.repository import Repository
from irltt.irl import without_a_model
from irltt.irl.evidence import Evidence, equal_weights, ranked_first
from irltt.irl.inside_trl import InsideTrl
from irltt.irl.learner import LearningSettings, Settings, WeightLearner, matrix
from irltt.irl.learners import LearnerSpec, resolve_learner
from irltt.irl.learning import Learning
from irltt.irl.maths.loss import filled
from irltt.irl.maths.peaks import Peaks
from irltt.pretrained.saved import SavedReward
from irltt.rewards.reward_set import RewardSet
from irltt.rewards.specs import (
    BUILT_IN,
    Reward,
    RewardSpecs,
    by_reward,
    directions_of,
    namesakes,
    options_of,
    resolve_rewards,
)


class LearnedReward:
    """A sum of several rewards, with weights that are learned from people's examples.

        reward = Σ weight · reward_func(completion)

    A reward without a known direction can also have a best value; see `peaks`. `fit` learns from choices, labels,
    ratings and edits, with no model. `IRLTrainer` trains on one, and `TableToText` chooses by one. It is also a reward
    function for TRL's `GRPOTrainer` and `RLOOTrainer`, and learns inside them. docs/learning.md has the method.

    Args:
        reward_funcs: The rewards, as `IRLTrainer` takes them. Your own are called as TRL would call them.
        reward_weights: A dict, or a list in the rewards' order. They are fixed, or else where learning starts.
        demonstration_column: Inside TRL, the data set's column of good completions. It may be `None` in most rows.
        weight_learner: As in `IRLConfig`. Inside TRL, naming one has it go on learning from `reward_weights`.
        house_style: For `voice` and the judge, as in `Judge.from_pretrained`. By default it is the demonstrations'.
        reward_processing_classes: For each reward, the tokenizer of its reward model, or `None`.
        settings: `reward_directions`, `reward_targets`, `weight_learning_rate`, and the other `LearningSettings`.

    Attributes:
        rewards: The functions and their scales.
        values: The weights, in the order of `names`.
        peaks: The best values and limits, in that order.
        evidence: How far the weights can be believed, as in `IRLTrainer.evidence`.

    Example:
        >>> def length(completions, **kwargs):
        ...     return [len(text) for text in completions]
        >>> LearnedReward([length], reward_weights=[-0.5]).score(prompts=["Hi."] * 2, completions=["Hello.", "Yo."])
        [-3.0, -1.5]
        >>> choices = [{"prompt": f"Hi, {name}.", "chosen": "Hey.", "rejected": "Good day to you."} for name in "ABCD"]
        >>> LearnedReward([length]).fit(choices).weights["length"] < 0
        True
    """

    __name__ = "learned_reward"  # TRL logs a reward under this

    def __init__(
        self,
        reward_funcs: RewardSpecs,
        reward_weights: Mapping[str, float] | Sequence[float] | SavedReward | None = None,
        *,
        demonstration_column: str | None = None,
        weight_learner: LearnerSpec | None = None,
        house_style: Any = None,
        reward_processing_classes: Any = None,
        **settings: Any,
    ) -> None:
        self.rewards = RewardSet(resolve_rewards(reward_funcs, tokenizers=reward_processing_classes))
        self.rewards.use_house_style(as_house_style(house_style))
        self.names, self.demonstration_column = self.rewards.names, demonstration_column
        self.are_placeholders = reward_weights is None  # uniform weights stand in until the first update succeeds
        self.is_new = not isinstance(reward_weights, SavedReward)  # saved weights fit only the saved scales
        self.directions = directions_of(self.rewards.rewards)
        self.restore(self._start(reward_weights))
        self.learning: Learning | None = None
        self._learner, self._settings = weight_learner or "conditional", LearningSettings(**settings)
        if demonstration_column in ("prompt", "completion"):
            raise InputError(f"TRL passes no reward the column {demonstration_column!r}; rename the demonstrations'")
        if demonstration_column or weight_learner:
            self.start_learning()
        elif self._settings.reward_targets and not self.are_placeholders:
            raise InputError("reward_targets needs demonstration_column; for fixed weights, give only reward_weights")

    def _start(self, given: Any) -> SavedReward:
        """A weight that the user gives states a direction. In an older file it does so only where none is known."""
        if given is None:
            return SavedReward({name: 1 / len(self.names) for name in self.names})
        is_saved = isinstance(given, SavedReward)
        values = by_reward("reward_weights", given.weights if is_saved else given, self.names)
        if not (is_saved and given.directions):
            is_kept = self.directions != 0 if is_saved else values == 0
            self.directions = self.directions.where(is_kept, values.sign())
        return given if is_saved else SavedReward(self._named(values))

    @classmethod
    def from_pretrained(
        cls, run: str | os.PathLike[str], reward_funcs: RewardSpecs | None = None, **kwargs: Any
    ) -> Self:
        """Take the weights that were learned before. `run` is a folder, a checkpoint or a name on the Hub.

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
        funcs = {name: given.get(name) or saved.options.get(name) for name in names}
        return cls(funcs, replace(saved, weights=weights), **kwargs)

    def to_saved(self) -> SavedReward:
        funcs, best, steepness, limit = self.rewards.rewards, *map(self._named, self.peaks)
        peaks = {name: {"best": best[name], "steepness": steepness[name]} for name in self.names if steepness[name]}
        peaks |= {name: peaks.get(name, {}) | {"limit": at} for name, at in limit.items() if not math.isnan(at)}
        directions = self._named(self.directions.int())
        known = self.weights, self.rewards.ranges, options_of(funcs), self.evidence, namesakes(funcs)
        return SavedReward(*known, directions=directions, peaks=peaks, is_standardized=self.is_standardized)

    def restore(self, saved: SavedReward) -> None:
        """Go back to the weights, scales and evidence that were saved of these same rewards."""
        self.values = by_reward("reward_weights", saved.weights, self.names)
        self.rewards.ranges = {name: extremes for name, extremes in saved.scaling.items() if name in self.names}
        self.evidence: Evidence = saved.evidence
        self.is_standardized = saved.is_standardized
        self.peaks = Peaks.of([saved.peaks.get(name, {}) for name in self.names])
        self.directions = matrix([saved.directions.get(*pair) for pair in self._named(self.directions).items()])

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write `reward_weights.json` and any house style, for `from_pretrained` and `IRLConfig.reward_weights`."""
        if not self.learning:
            self.check_has_weights()
        self.to_saved().save(Path(folder).expanduser())
        self.rewards.house_style.save(Path(folder).expanduser())

    def push_to_hub(
        self, name: str, *, token: str | None = None, private: bool | None = None, revision: str | None = None
    ) -> Any:
        """Upload the weights and any house style, with a card. Neither your data nor your rewards' code goes."""
        self.check_has_weights()
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder)
            return Repository(name, token, private, revision).push_reward(Path(folder))

    def fit(self, dataset: Any, *, processing_class: Any = None) -> Self:
        """Learn the weights from choices, labels, ratings or a reviewed sheet, starting from any that there are.

        Args:
            dataset: Prompts in TRL's formats, or anything that `load_tables` takes. A row with a demonstration counts
                if its column `samples` has other texts to compare that with.
            processing_class: A tokenizer, for rewards that read `completion_ids`.
        """
        without_a_model.fit(self, dataset, processing_class)
        return self

    def score(self, prompts: Any = None, completions: Any = None, *, tables: Any = None, **columns: Any) -> list[float]:
        """Give each completion's reward. This never learns.

        Args:
            prompts: The prompt of each completion, as a text or a conversation.
            completions: The texts, or the assistant's messages.
            tables: In place of `prompts` or beside them, the table that each text describes.
            columns: Whatever else the rewards take, each as a list with an entry for each text.
        """
        self.check_has_weights()
        return without_a_model.score(self, prompts, completions, tables, columns)

    @property
    def weights(self) -> dict[str, float]:
        """Each reward's present weight, in that reward's own units."""
        return self._named(self.values)

    @property
    def learner(self) -> WeightLearner | None:
        return self.learning.learner if self.learning else None

    def parts(self, components: Tensor) -> Tensor:
        """Turn scores of the shape (..., rewards) into each reward's part of the total."""
        return self.peaks.parts(components, self.values)

    def totals(self, components: Tensor) -> Tensor:
        """Give each text's reward from its scores, which have the shape (..., texts of one table, rewards)."""
        return filled(self.parts(components)).sum(-1)

    def ranking_test(self, scores: Tensor) -> dict[str, float]:
        """How often this reward ranks each table's first text highest, and how often equal weights do."""
        spreads = by_reward("spreads", self.evidence.get("spreads", {}), self.names, 1.0)
        tried = {"learned": self.parts(scores), "uniform": scores * equal_weights(spreads, self.directions)}
        shares = {name: ranked_first(parts).mean().item() for name, parts in tried.items()}
        return shares | {"tables": len(scores), "texts": scores.shape[1]}

    def start_learning(self, learner: WeightLearner | None = None, settings: Settings | None = None) -> Learning:
        """Have a learner move the weights from now on. By default it is the one that this reward was made with."""
        self.learning = Learning(self, learner or resolve_learner(self._learner), settings or self._settings)
        return self.learning

    def _named(self, values: Tensor) -> dict[str, Any]:
        return dict(zip(self.names, values.tolist(), strict=True))

    def check_has_weights(self) -> None:
        if self.are_placeholders:
            raise InputError("this reward has no weights yet; call fit, or give reward_weights")

    def __call__(
        self, prompts: list[Any], completions: list[Any], completion_ids: Any = None, **kwargs: Any
    ) -> list[float | None]:
        """Score a batch as TRL's trainers ask for it, and learn from its demonstrations and feedback."""
        return self.inside_trl.score(prompts, completions, completion_ids or [[]] * len(prompts), kwargs)

    @cached_property
    def inside_trl(self) -> InsideTrl:
        return InsideTrl(self)
