"""Turn `IRLTrainer`'s arguments into its parts, refusing what cannot work before any training."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from transformers import set_seed
from transformers.trainer_utils import IntervalStrategy

from irltt.errors import InputError, located, unknown
from irltt.metrics.protocols import PAPER_SCORES, REFERENCE_SCORES
from irltt.policies.base import Policy
from irltt.policies.loading import load_policy, policy_of
from irltt.policies.pointer import PointerPolicy
from irltt.rewards.reward_set import RewardSet
from irltt.rewards.specs import BUILT_IN, resolve_rewards
from irltt.tables.example import Example
from irltt.tables.readers import read_examples
from irltt.training.config import IRLConfig
from irltt.training.corpus import Corpus
from irltt.training.mix import SavedMix

logger = logging.getLogger(__name__)

NEW_POINTER_GENERATOR = "pointer-generator"


def read_split(name: str, dataset: Any) -> list[Example]:
    with located(name):
        examples = [] if dataset is None else read_examples(dataset)
        if not examples:
            raise InputError("has no tables")
    return examples


def starting_mix(args: IRLConfig) -> SavedMix | None:
    if args.stage == "mle" or args.reward_weights is None:
        return None
    if isinstance(args.reward_weights, str):
        with located("reward_weights"):
            return SavedMix.load(args.reward_weights)
    return SavedMix(args.reward_weights)


def make_rewards(
    specs: Any, args: IRLConfig, mix: SavedMix | None, train: Sequence[Example], held_out: Sequence[Example]
) -> RewardSet:
    has_references = any(example.references for example in train)
    if args.stage != "rl" and not has_references:
        raise InputError(
            f"the stage {args.stage!r} learns from descriptions, and the training tables have none; name their "
            "column text, description or reference (or set text_column), or use the stage 'rl'"
        )
    if specs is None:
        specs = _default_rewards(args, mix, has_references)
    columns = dict.fromkeys(name for example in [*train, *held_out] for name in example.extra)
    rewards = RewardSet(resolve_rewards(specs), list(columns))
    if args.stage != "mle" and not rewards.names:
        raise InputError(f"the stage {args.stage!r} needs at least one reward in reward_funcs")
    if rewards.needing_references and not has_references:
        name = rewards.needing_references[0]
        raise InputError(f"the reward {name!r} needs references, and no training table has one; leave it out")
    if mix is not None:
        rewards.ranges = {name: extremes for name, extremes in mix.scaling.items() if name in rewards.uncalibrated}
    if held_out:
        _check_metric(args, rewards, held_out)
    return rewards


def _default_rewards(args: IRLConfig, mix: SavedMix | None, has_references: bool) -> list[str]:
    metric = args.metric_for_best_model.removeprefix("eval_")
    if args.stage == "mle":
        return [metric] if metric in BUILT_IN and metric not in PAPER_SCORES else []
    if mix is not None and isinstance(mix.weights, dict):
        # A saved name is only ever looked up among the built-in rewards, never imported.
        if own := [name for name in mix.weights if name not in BUILT_IN]:
            raise InputError(f"reward_weights has a weight for {own[0]!r}, which is not built in; pass reward_funcs")
        return list(mix.weights)
    return ["recall", "repetition", "bleu"] if has_references else ["recall", "repetition"]


def _check_metric(args: IRLConfig, rewards: RewardSet, held_out: Sequence[Example]) -> None:
    metric = args.metric_for_best_model.removeprefix("eval_")
    known = dict.fromkeys([*PAPER_SCORES, "loss", *rewards.names])
    if metric not in known:
        raise unknown("metric_for_best_model", metric, known)
    needs_references = metric in (*REFERENCE_SCORES, "loss", *rewards.needing_references)
    if needs_references and not any(example.references for example in held_out):
        raise InputError(
            f"metric_for_best_model={metric!r} needs references, and no validation table has one; choose 'recall'"
        )


def make_policy(model: Any, tokenizer: Any, args: IRLConfig, train: Sequence[Example]) -> Policy:
    set_seed(args.seed)  # for new weights
    settings = args.model_init_kwargs or {}
    if not isinstance(model, str | os.PathLike):
        return policy_of(model, tokenizer)
    if model != NEW_POINTER_GENERATOR:
        return load_policy(model, tokenizer, **settings)
    if args.stage != "mle":
        raise InputError("a new pointer-generator writes only noise; train it with stage='mle' first")
    return PointerPolicy.untrained(train, **settings)


def settle(args: IRLConfig, policy: Policy, train: Corpus, held_out: Corpus | None) -> None:
    """Fill in the settings that depend on the model and the data."""
    corpora = [train] if held_out is None else [train, held_out]
    if args.learning_rate is None:
        args.learning_rate = policy.learning_rates["mle" if args.stage == "mle" else "rl"]
    if args.max_completion_length is None:
        room = policy.room(max(max(corpus.input_lengths) for corpus in corpora))
        args.max_completion_length = train.suitable_length(room)
    for corpus in corpora:
        corpus.fit(args.max_completion_length)
    decoding = {"num_beams": args.num_beams, "max_new_tokens": args.max_completion_length}
    policy.set_decoding(**decoding | (args.generation_kwargs or {}))

    if held_out is None:
        args.eval_strategy = IntervalStrategy.NO
    if args.load_best_model_at_end and "no" in (args.eval_strategy, args.save_strategy):
        reason = "there is no eval_dataset" if held_out is None else "evaluation or saving is switched off"
        logger.warning("%s, so the last model is kept and not the best", reason)
        args.load_best_model_at_end = False
