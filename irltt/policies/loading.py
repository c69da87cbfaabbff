"""Make a policy from a name, a folder or a model, and save what a model's own files do not say."""

import os
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from irltt.errors import InputError
from irltt.models import PointerGeneratorConfig
from irltt.policies.base import Policy
from irltt.policies.causal import CausalPolicy
from irltt.policies.pointer import PointerPolicy
from irltt.policies.seq2seq import Seq2SeqPolicy
from irltt.pretrained import HUB_ARGUMENTS, find_file, loading
from irltt.storage import read_json, write_json
from irltt.tables.linearize import LINEARIZATION_VERSION

FORMAT_FILE = "irltt_config.json"


def load_policy(name: str | os.PathLike[str], tokenizer: Any = None, **kwargs: Any) -> Policy:
    """`kwargs` go to `from_pretrained`. Weights are float32 unless they say otherwise: small updates need it."""
    name = os.path.expanduser(name)
    hub = {key: kwargs[key] for key in HUB_ARGUMENTS if key in kwargs}
    trust = {"trust_remote_code": kwargs.pop("trust_remote_code", False)}
    with loading(name):
        config = AutoConfig.from_pretrained(name, **hub, **trust)
        _check_format(name, hub)
        auto = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        model = auto.from_pretrained(name, **{"dtype": torch.float32, **kwargs}, **trust)
        if tokenizer is None:
            tokenizer = AutoTokenizer.from_pretrained(name, **hub, **trust)
    return policy_of(model, tokenizer)


def policy_of(model: Any, tokenizer: Any = None) -> Policy:
    if tokenizer is None:
        if not model.config.name_or_path:
            raise InputError("this model was not loaded by name, so pass its tokenizer as processing_class")
        with loading(model.config.name_or_path):
            tokenizer = AutoTokenizer.from_pretrained(model.config.name_or_path, trust_remote_code=False)
    if not model.can_generate() or tokenizer.eos_token_id is None:
        raise InputError(f"{type(model).__name__} cannot write a text to its end; use a seq2seq or a causal model")
    if model.config.model_type == PointerGeneratorConfig.model_type:
        return PointerPolicy(model, tokenizer)
    return (Seq2SeqPolicy if model.config.is_encoder_decoder else CausalPolicy)(model, tokenizer)


def save_format(policy: Policy, folder: Path) -> None:
    write_json(folder / FORMAT_FILE, {"kind": policy.kind, "linearization": LINEARIZATION_VERSION})


def _check_format(name: str, hub: dict[str, Any]) -> None:
    path = find_file(name, FORMAT_FILE, **hub)
    if path and (version := read_json(path)["linearization"]) != LINEARIZATION_VERSION:
        raise InputError(f"{name}: was trained on input format {version}, which this irltt lacks; upgrade irltt")
