"""PEFT adapters: add one, load one, and save it apart or merged."""

import copy
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from peft import LoraConfig, PeftModel, get_peft_model
from transformers import PretrainedConfig
from transformers.pytorch_utils import Conv1D

from irltt.errors import InputError
from irltt.policies.base import Policy

logger = logging.getLogger(__name__)

ADAPTER_CONFIG = "adapter_config.json"

# irltt calls the model inside the `PeftModel`, so nothing happens that only `PeftModel.forward` would do.
_REFUSED = {
    "POLY": "Poly needs a task id with every input",
    "XLORA": "X-LoRA works out its mix of adapters in PeftModel's own forward pass, which irltt does not run",
}
_TRAINED_IN_PART = {
    "ADALORA": "AdaLoRA trains without its orthogonality penalty, and its ranks are not pruned",
    "SHADOW": "ShadowPEFT trains without its auxiliary loss",
    "LILY": "Lily mixes its experts over a whole batch, so a text depends on the other tables in its batch",
}


def lora_config(settings: Mapping[str, Any]) -> LoraConfig:
    try:
        config = LoraConfig(**settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"peft_config: {error}") from error
    _check_kind(config)
    return config


def _check_kind(config: PretrainedConfig) -> None:
    if config.is_prompt_learning:
        raise InputError("prompt-learning adapters do not work with irltt; use one inside the layers, such as LoRA")
    if getattr(config, "alora_invocation_tokens", None):
        raise InputError(
            "aLoRA is switched on only by PeftModel's own forward pass, which irltt does not run, so it would have "
            "no effect; leave out alora_invocation_tokens to train a plain LoRA"
        )
    if reason := _REFUSED.get(config.peft_type):
        raise InputError(f"{reason}; use another kind of adapter, such as LoRA")


def add_adapter(policy: Policy, peft_config: Any, loaded_with: Mapping[str, Any] | None = None) -> None:
    """`peft_config` is a PEFT config or the settings of a `LoraConfig`. A model that has an adapter keeps it.

    `loaded_with` holds `from_pretrained`'s arguments, if they are known. The adapter is saved with their `revision`.
    """
    if policy.kind == "pointer":
        raise InputError("peft_config is for pretrained models; the pointer-generator is small and trains whole")
    if policy.adapter is not None:
        logger.warning("the model's own adapter is trained further; peft_config adds no second one")
        return
    config = lora_config(peft_config) if isinstance(peft_config, Mapping) else copy.deepcopy(peft_config)
    _check_kind(config)
    if note := _TRAINED_IN_PART.get(config.peft_type):
        logger.warning("%s; LoRA has no such limit", note)
    config.task_type = config.task_type or ("CAUSAL_LM" if policy.kind == "causal" else "SEQ_2_SEQ_LM")
    if isinstance(config, LoraConfig) and any(isinstance(module, Conv1D) for module in policy.model.modules()):
        config.fan_in_fan_out = True  # GPT-2's layers; PEFT would set it too, with a warning
    try:
        adapter = get_peft_model(policy.model, config)
    except ValueError as error:
        raise InputError(f"peft_config: {error}") from error
    if (base := policy.model.name_or_path) and Path(base).is_dir():  # to be found from any working directory
        config.base_model_name_or_path = str(Path(base).resolve())
    elif loaded_with is not None:
        config.revision = _revision_of_base(config.revision, loaded_with.get("revision"))
    attach(policy, adapter)


def _revision_of_base(stated: str | None, loaded: str | None) -> str | None:
    if stated not in (None, loaded or "main"):
        raise InputError(
            f"peft_config names the revision {stated!r}, and the model was loaded at {loaded or 'main'!r}; "
            "give the revision in model_init_kwargs alone"
        )
    return loaded


def attach(policy: Policy, adapter: PeftModel) -> None:
    """The policy goes on calling the inner model, into whose layers PEFT has put the adapter."""
    _check_kind(adapter.active_peft_config)
    policy.adapter = adapter


def merged(policy: Policy) -> Any:
    """A copy of the model with the adapter folded into its weights."""
    return copy.deepcopy(policy.adapter.base_model).merge_and_unload()
