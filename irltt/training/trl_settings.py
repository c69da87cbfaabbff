"""Take a GRPO or RLOO script's settings and arguments where they mean something here, and refuse the others by name."""

import functools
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
    """Let a dataclass of settings take TRL's keywords too, though they are no fields of its own."""
    initialize = config.__init__

    @functools.wraps(initialize)
    def __init__(self: Any, *values: Any, **settings: Any) -> None:
        initialize(self, *values, **_translated(settings))

    config.__init__ = __init__
    return config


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


def _refuse(name: str, value: Any) -> None:
    """Raise an `InputError` if `name` is a setting, or a trainer's argument, that only TRL has."""
    if name in (*_NEUTRAL, *_CURES, *_LACKING, *_TRL_ARGUMENTS) or name.startswith(_LACKING_FAMILIES):
        raise InputError(
            f"{name}={value!r:.40} is a setting of TRL's that irltt lacks; {_CURES.get(name, _INSIDE_TRL)}"
        )
