"""The decoding settings of a model that answers prompts. They stay its own, as irltt's defaults are for tables."""

from collections.abc import Mapping
from typing import Any

from irltt.policies.base import Policy
from irltt.policies.decoding import OWN_SETTINGS
from irltt.policies.search import ONLY_FOR_SAMPLING

ANSWER_LENGTH, THINKING_LENGTH = 512, 1024  # in tokens, without reasoning and with it

_ONLY_FOR_BEAMS = ("length_penalty", "early_stopping")
_NOT_KEPT = (*OWN_SETTINGS, "max_length", "num_return_sequences", "return_dict_in_generate", "use_cache")
_NOT_KEPT_FAMILIES = ("_", "output_", "transformers_version")


def ample_length(policy: Policy) -> int:
    """A limit that few answers reach, and that leaves half of the model's positions to the prompt."""
    length = THINKING_LENGTH if policy.thinks else ANSWER_LENGTH
    return min(length, policy.max_positions // 2) if policy.max_positions else length


def keep_own_decoding(policy: Policy, asked: Mapping[str, Any], length: int, room: int | None) -> None:
    """Change only the settings that the user `asked` for. `length` limits the texts during training, and not after."""
    given = policy.model.generation_config.to_diff_dict().items()
    own = {name: value for name, value in given if name not in _NOT_KEPT and not name.startswith(_NOT_KEPT_FAMILIES)}
    if asked.get("num_beams", 1) > 1:
        own["do_sample"] = False
    # Without a limit, Transformers would stop after 20 tokens.
    ample = ample_length(policy)
    own["max_new_tokens"] = max(own.get("max_new_tokens") or min(ample, room or ample), length)
    policy.set_decoding(**_without_idle(own, own | dict(asked)) | dict(asked))
    # Validation is not left to chance, and so draws no random number either.
    in_training = {"max_new_tokens": length, "do_sample": False}
    policy.decoding_changes = {name: value for name, value in in_training.items() if name not in asked}


def _without_idle(own: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Transformers refuses to save a setting that the chosen way of decoding does not use."""
    idle = () if chosen.get("do_sample") else ONLY_FOR_SAMPLING
    idle += () if (chosen.get("num_beams") or 1) > 1 else _ONLY_FOR_BEAMS
    return {name: value for name, value in own.items() if name not in idle}
