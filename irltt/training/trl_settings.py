"""Take a GRPO or RLOO script's settings and arguments where they mean something here, and refuse the others by name."""

import functools
import inspect
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from irltt.errors import InputError

_INSIDE_TRL = "leave it out, or stay with TRL's trainer and give it irltt.LearnedReward (see docs/trl.md)"
_RENAMED = {"beta": "kl_coef"}
# With these values, they ask for what irltt does anyway.
_NEUTRAL = {
    **{"top_p": (1,), "top_k": (0, None), "min_p": (0, None), "repetition_penalty": (1,), "num_iterations": (1,)},
    **{"use_vllm": (False,), "shuffle_dataset": (True,), "disable_dropout": (True,), "trust_remote_code": (False,)},
    **{"mask_truncated_completions": (False,), "sync_ref_model": (False,), "entropy_coef": (0,)},
    **{"log_completions": (False, True)},  # samples.jsonl always has some
}
_CURES = {
    "trust_remote_code": "put it into model_init_kwargs",
    "quantization_config": "put it into model_init_kwargs",
    "num_completions_to_print": "set num_logged_samples, which go to samples.jsonl",
}
_LACKING = """
    cache_implementation cast_lm_head_to_fp32 delta ds3_gather_for_generation entropy_target epsilon epsilon_high
    generation_batch_size importance_sampling_level log_completions_hub_repo log_multimodal log_unique_prompts loss_type
    max_prompt_length max_tool_calling_iterations multi_objective_aggregation normalize_advantages num_generations_eval
    off_policy_mask_threshold pad_to_multiple_of reward_clip_range router_aux_loss_coef scale_rewards
    steps_per_generation top_entropy_quantile transformers_continuous_batching_config use_adaptive_entropy
    use_bias_correction_kl
""".split()
_LACKING_FAMILIES = ("vllm_", "sapo_", "vespo_", "ref_model_", "entropy_coef_", "use_transformers_")
_TRL_ARGUMENTS = ("tools", "rollout_func", "environment_factory", "quantization_config")
_TRL_ORDER = ("reward_funcs", "args", "train_dataset", "eval_dataset", "processing_class", "reward_processing_classes")


def taking_trl_settings(config: Any) -> Any:
    """Let a dataclass of settings take TRL's too, as keywords and as attributes, though they are no fields of its."""
    initialize = config.__init__

    @functools.wraps(initialize)
    def __init__(self: Any, *values: Any, **settings: Any) -> None:
        if (dropped := _dropped_by_trls_parser()) is not None:
            settings = _as_trls_script_means(settings, config) | dropped
        initialize(self, *values, **_translated(settings))

    def __setattr__(self: Any, name: str, value: Any) -> None:
        is_own = name in self.__dataclass_fields__  # a user's subclass may add one of TRL's
        for own, same in ({name: value} if is_own else _translated({name: value})).items():
            super(config, self).__setattr__(own, same)

    config.__init__, config.__setattr__, config.__getattr__ = __init__, __setattr__, _read_trl_setting
    return config


def _read_trl_setting(config: Any, name: str) -> Any:
    """A script may read a setting that it never gave, as TRL's own read `trust_remote_code`."""
    if name in _RENAMED:
        return getattr(config, _RENAMED[name])
    if name in _NEUTRAL:
        return _NEUTRAL[name][0]
    raise AttributeError(f"{type(config).__name__!r} object has no attribute {name!r}", name=name, obj=config)


def _as_trls_script_means(settings: Mapping[str, Any], config: Any) -> dict[str, Any]:
    """A parser passes the defaults too. One would clash with its name in TRL, and one would ask for a test split."""
    unset = [name for name in _RENAMED.values() if settings.get(name) == getattr(config, name)]
    given = {name: value for name, value in settings.items() if name not in unset}
    return given if given.get("eval_strategy") or given.get("eval_steps") else given | {"eval_strategy": "no"}


def _dropped_by_trls_parser() -> dict[str, Any] | None:
    """While a `TrlParser` is parsing, return TRL's settings in its `--config` file that no dataclass has.

    TRL's scripts tell it to drop those without a word. It has no hook, so only its frame can say what they were.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "parse_args_and_config":
            given, left = frame.f_locals.get("config", {}), frame.f_locals.get("config_remaining_strings", ())
            return {name: value for name, value in given.items() if f"--{name}" in left and _is_trls(name)}
    return None


def taking_trl_arguments(initialize: Callable[..., None]) -> Callable[..., None]:
    """Let a trainer be called in TRL's order, which has the rewards after the model and before the settings."""

    @functools.wraps(initialize)
    def __init__(self: Any, *values: Any, **arguments: Any) -> None:
        for name in arguments.keys() & _TRL_ARGUMENTS:
            if (value := arguments.pop(name)) is not None:
                _refuse(name, value)
        if len(values) > 1 and (callable(values[1]) or isinstance(values[1], list | str)):
            initialize(
                self, values[0], **dict(zip(_TRL_ORDER[: len(values) - 1], values[1:], strict=True)), **arguments
            )
        else:
            initialize(self, *values, **arguments)

    return __init__


def _translated(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keyword arguments with TRL's put in irltt's terms. Names that TRL lacks too are left as they are."""
    own = {}
    for name, value in settings.items():
        if name in _RENAMED and _RENAMED[name] in settings:
            raise InputError(f"{name} is TRL's name for {_RENAMED[name]}; give only one of them")
        if name not in _NEUTRAL or value not in _NEUTRAL[name]:
            _refuse(name, value)
            own[_RENAMED.get(name, name)] = value
    return own


def _is_trls(name: str) -> bool:
    """Tell whether `name` is a setting, or a trainer's argument, that only TRL has."""
    return name in (*_RENAMED, *_NEUTRAL, *_CURES, *_LACKING, *_TRL_ARGUMENTS) or name.startswith(_LACKING_FAMILIES)


def _refuse(name: str, value: Any) -> None:
    if _is_trls(name) and name not in _RENAMED:
        raise InputError(
            f"{name}={value!r:.40} is a setting of TRL's that irltt lacks; {_CURES.get(name, _INSIDE_TRL)}"
        )
