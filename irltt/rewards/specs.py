"""Turn what a user writes in `reward_funcs` into named callables."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from irltt.errors import InputError, located, unknown
from irltt.importing import import_object
from irltt.rewards.judged import Coverage, Support
from irltt.rewards.lexical import Bleu, Concision, Parent, Placement, Precision, Recall, Repetition
from irltt.rewards.perplexity import Perplexity
from irltt.rewards.reconstruction import Reconstruction
from irltt.settings import checked

Reward = Callable[..., Any]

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
}


def resolve_rewards(specs: Any, folder: Path = Path()) -> dict[str, Reward]:
    """Return the rewards that `specs` lists, by name.

    Each entry is a built-in reward's name, a callable, "module:function", or "file.py:function" with the file relative
    to `folder`. An entry can also be a dict, which maps a name of the user's choice to one of those, or a built-in
    reward's name to its options.

    Example:
        >>> list(resolve_rewards(["bleu", {"recall": {"strict": True}}, {"variety": "repetition"}]))
        ['bleu', 'recall', 'variety']
    """
    rewards: dict[str, Reward] = {}
    for name, spec in _named(specs):
        if name in rewards:
            raise InputError(f"two rewards are named {name!r}; give them names, as in {{'first': f, 'second': g}}")
        rewards[name] = _resolve(name, spec, folder)
    return rewards


def _named(specs: Any) -> Iterator[tuple[str, Any]]:
    for spec in specs if isinstance(specs, list | tuple) else [specs]:
        if isinstance(spec, Mapping):
            yield from spec.items()
        elif isinstance(spec, str):
            yield spec.rpartition(":")[2], spec
        else:
            function = spec.func if isinstance(spec, functools.partial) else spec
            yield getattr(function, "__name__", type(function).__name__), spec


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


def options_of(rewards: Mapping[str, Reward]) -> dict[str, dict[str, Any]]:
    """Return the options that the built-in rewards were given, which are saved with the reward weights."""
    built_in: dict[str, Any] = {name: reward for name, reward in rewards.items() if type(reward) is BUILT_IN.get(name)}
    return {name: reward.options for name, reward in built_in.items() if getattr(reward, "options", None)}
