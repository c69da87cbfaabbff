"""Turn what a user writes in `reward_funcs` into named callables."""

import functools
import inspect
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import torch
from more_itertools import always_iterable
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from irltt.errors import InputError, check_known, located, unknown
from irltt.rewards.judged import Coverage, Fluency, Quality, Support
from irltt.rewards.lexical import Bleu, Concision, Parent, Placement, Precision, Recall, Repetition, Voice
from irltt.rewards.perplexity import Perplexity
from irltt.rewards.reconstruction import Reconstruction
from irltt.rewards.reward_model import RewardModel
from irltt.settings.checking import checked
from irltt.settings.importing import import_object

Reward = Callable[..., Any]
RewardSpec = str | Reward | Mapping[str, Any]
RewardSpecs = RewardSpec | Sequence[RewardSpec]  # what a user gives as `reward_funcs`

BUILT_IN: dict[str, type] = {
    "recall": Recall,
    "reconstruction": Reconstruction,
    "repetition": Repetition,
    "perplexity": Perplexity,
    "bleu": Bleu,
    "precision": Precision,
    "parent": Parent,
    "concision": Concision,
    "placement": Placement,
    "support": Support,
    "coverage": Coverage,
    "voice": Voice,
    "fluency": Fluency,
    "quality": Quality,
}


def resolve_rewards(specs: RewardSpecs, folder: Path = Path(), tokenizers: Any = None) -> dict[str, Reward]:
    """Return the rewards that `specs` lists, by name.

    Each entry is a built-in reward's name, a callable, "module:function", "file.py:function" with the file relative to
    `folder`, or a reward model with its name or folder. An entry can also be a dict, which maps a name of the user's
    choice to one of those, or a built-in reward's name to its options. `tokenizers` has an entry for each reward, as
    TRL's `reward_processing_classes` does.

    Example:
        >>> list(resolve_rewards(["bleu", {"recall": {"strict": True}}, {"variety": "repetition"}]))
        ['bleu', 'recall', 'variety']
    """
    rewards: dict[str, Reward] = {}
    named = list(_named(specs))
    tokenizers = list(always_iterable(tokenizers, base_type=PreTrainedTokenizerBase)) or [None] * len(named)
    if len(tokenizers) != len(named):
        raise InputError(f"reward_processing_classes has {len(tokenizers)} entries for {len(named)} rewards")
    for (name, spec), tokenizer in zip(named, tokenizers, strict=True):
        if name in rewards:
            raise InputError(f"two rewards are named {name!r}; give them names, as in {{'first': f, 'second': g}}")
        with located(f"reward {name!r}"):
            spec = RewardModel(spec, tokenizer) if _is_model(spec) else spec
        rewards[name] = _resolve(name, spec, folder)
    return rewards


def is_built_in(reward: Reward) -> bool:
    return type(reward) in BUILT_IN.values()


def directions_of(rewards: Mapping[str, Reward]) -> Tensor:
    """For each reward, 1 if a higher score is known to be better, -1 if a lower one is, and otherwise 0."""
    return torch.tensor([_direction(*pair) for pair in rewards.items()], dtype=torch.float64)


def _direction(name: str, reward: Reward) -> int:
    function = reward.func if isinstance(reward, functools.partial) else reward
    if (stated := getattr(reward, "direction", getattr(function, "direction", None))) is not None:
        if stated not in (1, -1, 0):
            raise InputError(f"reward {name!r} has the direction {stated!r:.40}; give 1 if more is better, or -1")
        return stated
    is_trls = (getattr(function, "__module__", None) or "").startswith("trl.")  # its penalties are below 0 already
    return int(
        is_trls or isinstance(function, (*BUILT_IN.values(), RewardModel)) or getattr(reward, "needs_references", False)
    )


def _is_model(spec: Any) -> bool:
    if isinstance(spec, str) and spec not in BUILT_IN:
        return os.path.isdir(os.path.expanduser(spec)) or ("/" in spec and ":" not in spec)
    return isinstance(spec, PreTrainedModel | os.PathLike)


def _named(specs: Any) -> Iterator[tuple[str, Any]]:
    functions: Counter[str] = Counter()
    for spec in specs if isinstance(specs, list | tuple) else [specs]:
        if isinstance(spec, Mapping):
            yield from spec.items()
        elif _is_model(spec):
            yield Path(str(getattr(spec, "name_or_path", spec))).name or type(spec).__name__, spec
        elif isinstance(spec, str):
            yield spec.rpartition(":")[2], spec
        else:
            function = spec.func if isinstance(spec, functools.partial) else spec
            functions[name := getattr(function, "__name__", type(function).__name__)] += 1
            yield name if functions[name] == 1 else f"{name}_{functions[name]}", spec  # such as two lambdas


def _resolve(name: str, spec: Any, folder: Path) -> Reward:
    if spec is None or isinstance(spec, Mapping):
        return _built_in(name, spec or {})
    if isinstance(spec, str):
        if ":" not in spec:
            return _built_in(spec, {})
        with located(f"reward {spec!r}"):
            spec = import_object(spec, folder)
    if not callable(spec):
        raise InputError(f"reward {name!r} must be a name or a callable, got {spec!r:.40}")
    return spec


def _built_in(name: str, options: Mapping[str, Any]) -> Reward:
    if name not in BUILT_IN:
        raise InputError(f"{unknown('reward', name, BUILT_IN)} (your own is written 'file.py:function')")
    parameters = inspect.signature(BUILT_IN[name]).parameters
    for option in options.keys() - parameters.keys():
        raise unknown(f"{name} option", option, parameters)
    with located(f"reward {name!r}"):
        options = {key: checked(key, value, parameters[key].annotation) for key, value in options.items()}
        reward = BUILT_IN[name](**options)
    reward.options = options
    return reward


def by_reward(setting: str, values: Any, names: Sequence[str], default: float | None = None) -> Tensor:
    """Turn a setting's dict into a number for each reward. Without a `default`, the dict must name every reward."""
    with located(setting):
        if isinstance(values, list | tuple) and default is None:  # as in TRL, in the order of `reward_funcs`
            if len(values) != len(names):
                raise InputError(f"has {len(values)} weights for the {len(names)} rewards {names}")
            values = dict(zip(names, values, strict=True))
        if not isinstance(values, Mapping):
            raise InputError(f"expected a dict such as {{{[*names, 'recall'][0]!r}: 0.5}}, got {values!r}")
        check_known("reward", values, names)
        for name, value in values.items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(f"{name!r} must be a finite number, got {value!r}")
        if default is None and (missing := [name for name in names if name not in values]):
            raise InputError(f"no weight for {', '.join(missing)}; give one for every reward")
    return torch.tensor([values.get(name, default) for name in names], dtype=torch.float64)


def namesakes(rewards: Mapping[str, Reward]) -> list[str]:
    """Return the names of the user's own rewards that built-in rewards have too."""
    return [name for name, reward in rewards.items() if name in BUILT_IN and type(reward) is not BUILT_IN[name]]


def options_of(rewards: Mapping[str, Reward]) -> dict[str, dict[str, Any]]:
    """Return the options that the built-in rewards were given, which are saved with the reward weights."""
    built_in: dict[str, Any] = {name: reward for name, reward in rewards.items() if type(reward) is BUILT_IN.get(name)}
    return {name: reward.options for name, reward in built_in.items() if getattr(reward, "options", None)}
