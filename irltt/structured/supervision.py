"""Prepare what a run learns from: its reward, and the gold outputs of those examples that keep them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from irltt.errors import InputError
from irltt.runtime.randomness import stream
from irltt.structured.config import SPENConfig
from irltt.structured.rule_weights import learn_weights
from irltt.structured.search import Moves, Reward
from irltt.structured.task import Batch, Encoded, Item, Task


def with_labels(items: Sequence[Item], args: SPENConfig) -> list[Item]:
    """Remove the gold outputs of all but `num_labelled` random examples.

    For one seed, the examples that a smaller number keeps are among those that a larger number keeps.
    """
    labelled = [number for number, item in enumerate(items) if item.gold is not None]
    if args.num_labelled is None:
        return list(items)
    if args.num_labelled > len(labelled):
        raise InputError(f"num_labelled is {args.num_labelled}, and {len(labelled)} training examples have labels")
    kept = set(stream(args.seed, "labelled").permutation(labelled)[: args.num_labelled].tolist())
    return [item if number in kept else replace(item, gold=None) for number, item in enumerate(items)]


def check_supervision(
    task: Task, items: Sequence[Item], held_out: Sequence[Item], args: SPENConfig, has_reward_func: bool
) -> None:
    """Raise an `InputError` if the reward or a setting needs gold outputs or rules that are not there."""
    for split, part in (("training", items), ("validation", held_out)):
        for item in () if task.has_own_reward or has_reward_func else part:
            if item.gold is None:
                raise InputError(
                    f"{split} example {item.id} has no gold output, which the reward {task.metric} needs; "
                    "label it, or give rules or a reward of your own"
                )
    for name in ("use_gold", "labelled_share", "rule_weight_updates"):
        if getattr(args, name) and all(item.gold is None for item in items):
            raise InputError(f"{name} needs training examples with gold outputs, and there are none")
    if args.rule_weight_updates and (has_reward_func or not getattr(task, "rules", None)):
        raise InputError("rule_weight_updates needs a tagging task whose reward is its rules")


def with_repeats(examples: list[Encoded], share: float) -> list[Encoded]:
    """Repeat the labelled examples until they are `share` of all, so that a few are not lost among the rest."""
    labelled = [each for each in examples if each.gold is not None]
    wanted = math.ceil((len(examples) - len(labelled)) * share / (1 - share))
    return examples + [labelled[number % len(labelled)] for number in range(len(labelled), wanted)]


def learned_rule_weights(task: Any, examples: Sequence[Encoded], config: Any, args: SPENConfig) -> np.ndarray:
    """Learn the weights of the task's rules from the examples that have gold outputs."""
    batch = Batch([each for each in examples if each.gold is not None])
    texts = [item.input for item in batch.items]
    moves = Moves(batch.sizes, len(config.fields), stream(args.seed, "rule weights"), args.search_span)
    return learn_weights(
        task.rules, texts, config.fields, batch.gold, moves, args.rule_weight_updates, args.rule_temperature
    )


def users_reward(function: Callable[..., Any], task: Task, batch: Batch, config: Any) -> Reward:
    """Wrap a user's `function(examples, outputs)`, which takes records and names, as a `Reward` for this batch."""

    def reward(rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        named = [task.decode(own[: batch.sizes[row]].tolist(), config) for row, own in zip(rows, outputs, strict=True)]
        given = function(examples=[batch.items[row].record for row in rows], outputs=named)
        rewards = np.array(given, dtype=float)
        if rewards.shape != rows.shape or not np.isfinite(rewards).all():
            raise InputError(f"the reward must give a finite number for each of {len(rows)} outputs, got {given!r:.60}")
        return rewards

    return reward
