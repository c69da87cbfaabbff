"""Check a stage's rewards and settings against its data. This needs no generator, so a recipe does it first."""

import logging
from collections.abc import Sequence
from typing import Any

from irltt.errors import InputError, check_known, located
from irltt.metrics.names import REFERENCE_SCORES, SCORES, WITH_PARENT
from irltt.rewards.reward_set import RewardSet
from irltt.rewards.specs import BUILT_IN, is_built_in, reads_tables, resolve_rewards
from irltt.saved import SavedReward
from irltt.tables.example import Example
from irltt.tables.prompts import prompt_of
from irltt.training.config import IRLConfig
from irltt.training.reward_learning.learner import WeightLearner
from irltt.training.reward_learning.registry import resolve_learner
from irltt.training.reward_learning.weights import RewardWeights

logger = logging.getLogger(__name__)


def check_stage(
    args: IRLConfig, specs: Any, train: Sequence[Example], held_out: Sequence[Example], any_metric: bool = False
) -> tuple[RewardSet, RewardWeights | None, WeightLearner]:
    """Make the stage's rewards, their starting weights (which `mle` lacks) and the weight learner.

    With `any_metric`, the user computes scores of their own, so `metric_for_best_model` may have any name.
    """
    saved, specs = _starting_reward(args), None if specs is None else resolve_rewards(specs)
    if prompt_of(train[0].table):
        _check_for_prompts(args, specs, saved, train, held_out)
    rewards, learner = _make_rewards(specs, args, saved, train, held_out), resolve_learner(args.weight_learner)
    if held_out and args.best_by and not any_metric:
        _check_metric(args, rewards, held_out)
    if args.stage == "mle":
        return rewards, None, learner
    weights = RewardWeights(rewards.names, args, saved.weights if saved else None, learner.is_conditional)
    if args.stage == "irl":
        learner.setup(args, rewards.names)
    return rewards, weights, learner


def _check_for_prompts(
    args: IRLConfig, specs: Any, saved: SavedReward | None, train: Sequence[Example], held_out: Sequence[Example]
) -> None:
    if args.stage != "rl" and not any(example.references for example in train):
        raise InputError(
            f"the stage {args.stage!r} learns from demonstrations, and the prompts have none; give some of them a "
            "'completion', or set stage='rl' to train with fixed weights"
        )
    if args.stage != "mle" and specs is None and not (saved and isinstance(saved.weights, dict)):
        raise InputError("the default rewards read tables, and the data holds prompts; pass reward_funcs")
    if args.stage != "mle" and args.generation_kwargs:
        logger.warning("unlike in TRL, generation_kwargs holds for validation and the saved model, and not for samples")
    for name, reward in (specs or {}).items():
        if is_built_in(reward) and reads_tables(reward):
            raise InputError(f"the reward {name!r} reads tables, and the data holds prompts; leave it out")
    if "metric_for_best_model" in getattr(args, "left_at_default", ()):
        # An answer's overlap with a demonstration says little about it, so the rewards' last model is kept.
        by_loss = args.stage == "mle" and any(example.references for example in held_out)
        args.metric_for_best_model, args.greater_is_better = "loss" if by_loss else None, False  # type: ignore[assignment]
    elif args.best_by in ("recall", "precision", *WITH_PARENT) and args.best_by not in (specs or {}):
        raise InputError(f"metric_for_best_model={args.best_by!r} reads tables, and the data holds prompts")


def _starting_reward(args: IRLConfig) -> SavedReward | None:
    if args.stage == "mle" or args.reward_weights is None:
        return None
    if isinstance(args.reward_weights, str):
        with located("reward_weights"):
            return SavedReward.load(args.reward_weights)
    return SavedReward(args.reward_weights)


def _make_rewards(
    specs: Any, args: IRLConfig, saved: SavedReward | None, train: Sequence[Example], held_out: Sequence[Example]
) -> RewardSet:
    has_references = any(example.references for example in train)
    if args.stage != "rl" and not has_references:
        raise InputError(
            f"the stage {args.stage!r} learns from descriptions, and the training tables have none; name their "
            "column text, description or reference (or set text_column), or use the stage 'rl' or the recipe "
            "no_descriptions"
        )
    if specs is None:
        specs = _default_rewards(args, saved, has_references)
    columns = dict.fromkeys(name for example in [*train, *held_out] for name in example.extra)
    rewards = RewardSet(resolve_rewards(specs), list(columns))
    if args.stage != "mle" and not rewards.names:
        raise InputError(f"the stage {args.stage!r} needs at least one reward in reward_funcs")
    if rewards.needing_references and not has_references:
        name = rewards.needing_references[0]
        raise InputError(f"the reward {name!r} needs references, and no training table has one; leave it out")
    if saved is not None:
        rewards.ranges = {name: extremes for name, extremes in saved.scaling.items() if name in rewards.uncalibrated}
    return rewards


def _default_rewards(args: IRLConfig, saved: SavedReward | None, has_references: bool) -> list[Any]:
    metric = args.best_by
    if args.stage == "mle":
        return [metric] if metric in BUILT_IN and metric not in SCORES else []
    if saved is not None and isinstance(saved.weights, dict):
        # A saved name is only ever looked up among the built-in rewards, never imported.
        if own := [name for name in saved.weights if not saved.is_built_in(name, BUILT_IN)]:
            raise InputError(f"reward_weights has a weight for {own[0]!r}, which is not built in; pass reward_funcs")
        return [{name: saved.options.get(name)} for name in saved.weights]
    return ["recall", "repetition", "bleu"] if has_references else ["recall", "repetition"]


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
