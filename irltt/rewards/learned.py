"""`LearnedReward`: the weighted sum of several rewards, as one reward function for TRL's trainers."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor
from transformers import TrainerCallback

from irltt.errors import InputError, check_known, located
from irltt.faithfulness.judging.style import HouseStyle
from irltt.irl.loss import total_reward
from irltt.rewards.collapse import CollapseWatch
from irltt.rewards.online import Batch, OnlineLearner, Row
from irltt.rewards.reward_set import NO_TRAINER, Completion, RewardSet
from irltt.rewards.specs import BUILT_IN, by_reward, resolve_rewards
from irltt.rewards.trl_batch import expert_beside, samples_of
from irltt.saved import SavedReward

_STATE_KEY = "LearnedReward"  # among the callbacks' states in a checkpoint's trainer_state.json


class LearnedReward:
    """A reward function for TRL's `GRPOTrainer` and `RLOOTrainer` that sums several rewards by learned weights.

        reward = Σ weight · reward_func(completion)

    With `demonstration_column`, it learns the weights inside the trainer, by comparing each demonstration with the
    trainer's own samples for the same prompt. docs/trl.md has the steps.

    Args:
        reward_funcs: The rewards, as `IRLTrainer` takes them. Your own are called as TRL would call them.
        reward_weights: A dict, or a list in the rewards' order. They are fixed, or else where learning starts.
        demonstration_column: The data set's column of good completions. It may be `None` in most rows.
        reward_targets: By reward, a mean that the samples should reach. Its weight rises until they do.
        weight_learning_rate: The share of the weights that is renewed over `num_weight_samples` demonstrations.
        num_weight_samples: How many of the latest demonstrations each fit uses.
        reward_processing_classes: For each reward, the tokenizer of its reward model, or `None`.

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
        reward_funcs: Any,
        reward_weights: Mapping[str, float] | Sequence[float] | None = None,
        *,
        demonstration_column: str | None = None,
        reward_targets: Mapping[str, float] | None = None,
        weight_learning_rate: float = 0.1,
        num_weight_samples: int = 64,
        reward_processing_classes: Any = None,
    ) -> None:
        self.rewards = RewardSet(resolve_rewards(reward_funcs, tokenizers=reward_processing_classes))
        self.demonstration_column, names = demonstration_column, self.rewards.names
        if demonstration_column in ("prompt", "completion"):
            raise InputError(f"TRL passes no reward the column {demonstration_column!r}; rename the demonstrations'")
        if demonstration_column is None and (reward_weights is None or reward_targets):
            wish = "reward_targets" if reward_targets else "learning the weights"
            raise InputError(f"{wish} needs demonstration_column; for fixed weights, give only reward_weights")
        self._fixed = None if reward_weights is None else by_reward("reward_weights", reward_weights, names)
        self.loaded_evidence: dict[str, Any] = {}
        self.learner = None
        if demonstration_column is not None:
            settings = reward_targets or {}, weight_learning_rate, num_weight_samples
            self.learner = OnlineLearner(names, self.rewards.needing_references, self._fixed, *settings)
        self._collapse = CollapseWatch()
        self._trainer: Any = None
        self._trainer_state: Any = None

    @classmethod
    def from_pretrained(cls, run: str | os.PathLike[str], reward_funcs: Any = None, **kwargs: Any) -> "LearnedReward":
        """Take the weights that a run learned. `run` is a folder, a checkpoint or a model on the Hub.

        Built-in rewards are made again by their names. Pass your own in `reward_funcs`, since no code is ever loaded.
        """
        run = os.path.expanduser(run)
        saved = SavedReward.load(run)
        given = resolve_rewards(reward_funcs or [], tokenizers=kwargs.pop("reward_processing_classes", None))
        with located(run):
            check_known("reward", given, saved.weights)
            if lacking := [
                name for name in saved.weights if name not in given and not saved.is_built_in(name, BUILT_IN)
            ]:
                raise InputError(f"has a weight for {lacking[0]!r}, which is not built in; pass it in reward_funcs")
        reward = cls(
            {name: given.get(name) or saved.options.get(name) for name in saved.weights}, saved.weights, **kwargs
        )
        reward.rewards.ranges, reward.loaded_evidence = saved.scaling, saved.evidence
        if not os.path.isfile(run):
            reward.rewards.use_house_style(HouseStyle.from_pretrained(run))
        return reward

    @property
    def weights(self) -> dict[str, float]:
        """Each reward's present weight, in that reward's own units."""
        return dict(zip(self.rewards.names, self._weights.tolist(), strict=True))

    @property
    def evidence(self) -> dict[str, Any]:
        """How far the weights can be believed, as in `IRLTrainer.evidence`."""
        return self.learner.evidence if self.learner else self.loaded_evidence

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write `reward_weights.json`, which `from_pretrained` and `IRLConfig(reward_weights=...)` read."""
        self.rewards.to_save(self.weights, self.evidence).save(Path(folder))

    def __call__(
        self, prompts: list[Any], completions: list[Any], completion_ids: Any = None, **kwargs: Any
    ) -> list[float | None]:
        columns = {name: values for name, values in kwargs.items() if isinstance(values, list)}
        context = NO_TRAINER | {name: kwargs[name] for name in kwargs.keys() - columns.keys()}
        self._join(getattr(context["log_metric"], "__self__", None), context["trainer_state"])
        self.rewards.columns = list(columns)
        rows = list(zip(prompts, completions, completion_ids or [[]] * len(prompts), strict=True))
        if self.demonstration_column and not self._is_training:  # an evaluation needs no demonstrations
            columns.setdefault(self.demonstration_column, [None] * len(rows))
        samples = samples_of(rows, columns, self.rewards, self.demonstration_column)
        scores = self.rewards.scaled(self.rewards.raw(samples, None, **context))
        for name, mean in zip(self.rewards.names, scores.nanmean(0), strict=True):
            if not mean.isnan():
                context["log_metric"](f"rewards/{name}/mean", mean.item())
        filled = self._learn(self.learner, samples, scores, context) if self.learner else self._filled(samples, scores)
        if self._is_training:
            self._collapse.add(samples, scores, self._weights)
        totals = total_reward(filled, self._weights).tolist()
        return [None if own.isnan().all() else total for total, own in zip(totals, scores, strict=True)]

    @property
    def _weights(self) -> Tensor:
        weights = self.learner.weights if self.learner else self._fixed
        assert weights is not None
        return weights

    @property
    def _is_training(self) -> bool:
        return self._trainer is None or self._trainer.model.training

    def _filled(self, samples: list[Completion], scores: Tensor) -> Tensor:
        """A missing score counts as 0, as in TRL, unless the conditional learner made the weights without such a 0."""
        if "spreads" not in self.loaded_evidence:
            return scores
        rows = [Row(item.prompt, own, None) for item, own in zip(samples, scores.tolist(), strict=True)]
        return Batch(rows).filled_scores()

    def _learn(
        self, learner: OnlineLearner, samples: list[Completion], scores: Tensor, context: dict[str, Any]
    ) -> Tensor:
        """Hand the scores to the learner, with those of the demonstrations, and return them ready to be summed."""
        prompts = [repr((item.prompt, item.references)) for item in samples]
        shown = {prompt: item for prompt, item in zip(prompts, samples, strict=True) if item.references}
        experts, state = self._experts(learner, list(shown.values())), context["trainer_state"]
        raw = self.rewards.raw(experts, None, **context | NO_TRAINER | {"trainer_state": state})  # they log nothing
        by_prompt = dict(zip(shown, self.rewards.scaled(raw).tolist(), strict=True))
        batch = Batch([Row(key, own, by_prompt.get(key)) for key, own in zip(prompts, scores.tolist(), strict=True)])
        for name, value in (learner.learn(batch) if self._is_training else learner.test(batch)).items():
            context["log_metric"](name, value)
        if hasattr(state, "stateful_callbacks"):
            state.stateful_callbacks[_STATE_KEY] = learner.state_dict()
        return batch.filled_scores() - learner.origin.nan_to_num(0.0)

    def _experts(self, learner: OnlineLearner, samples: list[Completion]) -> list[Completion]:
        processor = getattr(self._trainer, "processing_class", None)
        experts = [expert_beside(item, learner.calls, getattr(processor, "tokenizer", processor)) for item in samples]
        limit = self._trainer and self._trainer.args.max_completion_length
        if limit and any(len(item.ids) > limit for item in experts):
            learner.remarks.once(f"some demonstrations are longer than max_completion_length ({limit}); raise it")
        return experts

    def _join(self, trainer: Any, state: Any) -> None:
        """Find the trainer that calls, whose method `log_metric` is, and take up what its checkpoint holds."""
        if hasattr(trainer, "add_callback") and trainer is not self._trainer:
            if sum(isinstance(each, LearnedReward) and bool(each.learner) for each in trainer.reward_funcs) > 1:
                raise InputError("only one LearnedReward can learn in a trainer; give it all the rewards")
            self._trainer = trainer
            trainer.add_callback(_SaveWeights(self))
            self.rewards.to(trainer.args.device)
            self.rewards.use_chat_template_kwargs(getattr(trainer.args, "chat_template_kwargs", None) or {})
        if state is not self._trainer_state:
            self._trainer_state = state
            if self.learner and (saved := getattr(state, "stateful_callbacks", {}).get(_STATE_KEY)):
                self.learner.load_state_dict(saved)


class _SaveWeights(TrainerCallback):
    """Puts `reward_weights.json` into each checkpoint, and into `output_dir` at the end."""

    def __init__(self, reward: LearnedReward) -> None:
        self.reward = reward

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if args.should_save:
            self.reward.save_pretrained(Path(args.output_dir, f"checkpoint-{state.global_step}"))

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.reward.learner:
            self.reward.learner.end()
        if args.should_save:
            self.reward.save_pretrained(args.output_dir)
