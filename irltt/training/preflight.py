"""Check a stage's rewards and settings against its data. This needs no generator, so a recipe does it first."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from irltt.errors import InputError, check_known, located
from irltt.irl.learners import resolve_learner
from irltt.irl.reward import LearnedReward
from irltt.metrics.names import REFERENCE_SCORES, SCORES, WITH_PARENT
from irltt.pretrained.saved import SavedReward
from irltt.rewards.reward_set import RewardSet
from irltt.rewards.specs import BUILT_IN, Reward, by_reward
from irltt.tables.example import Example
from irltt.tables.prompts import prompt_of
from irltt.training.config import IRLConfig
from irltt.training.subsampling import shares_of

logger = logging.getLogger(__name__)

Funcs = Mapping[str, Reward] | None  # the user's rewards, as `resolve_rewards` gives them

_NO_DEMONSTRATIONS = (
    "demonstrations, and the prompts have none; give some of them a 'completion', or set stage='rl' to train with "
    "fixed weights"
)
_NO_TEXTS = (
    "descriptions, and the training tables have none; name their column text, description or reference (or set "
    "text_column), or use the stage 'rl' or the recipe no_descriptions"
)


def stage_reward(
    args: IRLConfig, funcs: Funcs, train: Sequence[Example], held_out: Sequence[Example], any_metric: bool = False
) -> LearnedReward:
    """Make the stage's reward, with its starting weights and its learner. That of `mle` serves only to evaluate.

    With `any_metric`, the user computes scores of their own, so `metric_for_best_model` may have any name.
    """
    has_prompts, has_references = bool(prompt_of(train[0].table)), any(example.references for example in train)
    if args.stage != "rl" and not has_references:
        raise InputError(f"the stage {args.stage!r} learns from {_NO_DEMONSTRATIONS if has_prompts else _NO_TEXTS}")
    args.choose_metric(has_prompts, any(example.references for example in held_out))
    reward = _starting_reward(args, funcs, has_prompts, has_references)
    rewards = reward.rewards
    rewards.columns = list(dict.fromkeys(name for example in [*train, *held_out] for name in example.extra))
    if args.stage != "mle" and not rewards.names:
        raise InputError(f"the stage {args.stage!r} needs at least one reward in reward_funcs")
    for name in () if has_references else rewards.needing_references:
        raise InputError(f"the reward {name!r} needs references, and no training table has one; leave it out")
    if has_prompts:
        _check_for_prompts(args, rewards)
    if held_out and args.best_by and not any_metric:
        _check_metric(args, rewards, held_out)
    if args.stage != "mle":
        shares_of(args, reward.names)
    if args.stage == "irl":
        reward.start_learning(resolve_learner(args.weight_learner), args)
    return reward


def _starting_reward(args: IRLConfig, funcs: Funcs, has_prompts: bool, has_references: bool) -> LearnedReward:
    if args.stage == "mle":
        is_a_reward = args.best_by in BUILT_IN and args.best_by not in SCORES
        return LearnedReward([args.best_by] * is_a_reward if funcs is None else funcs)
    with located("reward_weights"):
        saved = SavedReward.load(args.reward_weights) if isinstance(args.reward_weights, str) else None
        if saved and funcs is None:
            return LearnedReward.from_saved(replace(saved, evidence={}), {})
        if isinstance(args.reward_weights, dict) and funcs is None:
            funcs = LearnedReward.from_saved(SavedReward(args.reward_weights), {}).rewards.rewards
    if saved and funcs is not None:
        by_reward("reward_weights", saved.weights, list(funcs))
        return LearnedReward.from_saved(replace(saved, evidence={}), funcs, funcs)
    if funcs is None and has_prompts:
        raise InputError("the default rewards read tables, and the data holds prompts; pass reward_funcs")
    usual = ["recall", "repetition", "bleu"] if has_references else ["recall", "repetition"]
    return LearnedReward(usual if funcs is None else funcs, args.reward_weights)  # type: ignore[arg-type]


def _check_for_prompts(args: IRLConfig, rewards: RewardSet) -> None:
    if args.stage != "mle" and args.generation_kwargs:
        logger.warning("unlike in TRL, generation_kwargs holds for validation and the saved model, and not for samples")
    for name in rewards.needing_tables:
        cure = "leave it out or, if the rows are tables with a column 'prompt', name that in required_columns"
        raise InputError(f"the reward {name!r} reads tables, and the data holds prompts; {cure}")
    if args.best_by in ("recall", "precision", *WITH_PARENT) and args.best_by not in rewards.names:
        raise InputError(f"metric_for_best_model={args.best_by!r} reads tables, and the data holds prompts")


def _check_metric(args: IRLConfig, rewards: RewardSet, held_out: Sequence[Example]) -> None:
    metric = args.best_by
    check_known("metric_for_best_model", [metric], dict.fromkeys([*SCORES, *WITH_PARENT, "loss", *rewards.names]))
    needs_references = metric in (*REFERENCE_SCORES, "loss", *rewards.needing_references) or (
        metric in WITH_PARENT and metric not in rewards.names
    )
    if needs_references and not any(example.references for example in held_out):
        raise InputError(
            f"metric_for_best_model={metric!r} needs references, and no validation table has one; choose 'recall'"
        )
