"""PEFT adapters: add one, load one, and save it apart or merged."""

import copy
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from peft import LoraConfig, PeftModel, get_peft_model
from transformers.pytorch_utils import Conv1D

from irltt.errors import InputError
from irltt.policies.base import Policy

logger = logging.getLogger(__name__)

ADAPTER_CONFIG = "adapter_config.json"


def lora_config(settings: Mapping[str, Any]) -> LoraConfig:
    try:
        return LoraConfig(**settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"peft_config: {error}") from error


def add_adapter(policy: Policy, peft_config: Any) -> None:
    """`peft_config` is a PEFT config or the settings of a `LoraConfig`. A model that has an adapter keeps it."""
    if policy.kind == "pointer":
        raise InputError("peft_config is for pretrained models; the pointer-generator is small and trains whole")
    if policy.adapter is not None:
        logger.warning("the model's own adapter is trained further; peft_config adds no second one")
        return
    config = lora_config(peft_config) if isinstance(peft_config, Mapping) else copy.deepcopy(peft_config)
    config.task_type = config.task_type or ("CAUSAL_LM" if policy.kind == "causal" else "SEQ_2_SEQ_LM")
    if isinstance(config, LoraConfig) and any(isinstance(module, Conv1D) for module in policy.model.modules()):
        config.fan_in_fan_out = True  # GPT-2's layers; PEFT would set it too, with a warning
    try:
        adapter = get_peft_model(policy.model, config)
    except ValueError as error:
        raise InputError(f"peft_config: {error}") from error
    if (base := policy.model.name_or_path) and Path(base).is_dir():  # to be found from any working directory
        config.base_model_name_or_path = str(Path(base).resolve())
    attach(policy, adapter)


def attach(policy: Policy, adapter: PeftModel) -> None:
    """The policy goes on calling the inner model, into whose layers PEFT has put the adapter."""
    if adapter.active_peft_config.is_prompt_learning:
        raise InputError("prompt-learning adapters do not work with irltt; use one inside the layers, such as LoRA")
    policy.adapter = adapter


def merged(policy: Policy) -> Any:
    """A copy of the model with the adapter folded into its weights."""
    return copy.deepcopy(policy.adapter.base_model).merge_and_unload()
