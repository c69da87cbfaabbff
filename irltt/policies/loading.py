"""Make a policy from a name, a folder or a model."""

import json
import os
from typing import Any

import torch
from peft import PeftModel
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    GenerationConfig,
    T5Config,
    T5ForConditionalGeneration,
)

from irltt.errors import InputError, located
from irltt.models import PointerGeneratorConfig
from irltt.policies.adapters import ADAPTER_CONFIG, attach
from irltt.policies.base import Policy
from irltt.policies.causal import CausalPolicy
from irltt.policies.languages import LANGUAGE_ARGUMENTS, set_languages
from irltt.policies.pointer import PointerPolicy
from irltt.policies.prompts.examples import PromptExamples
from irltt.policies.seq2seq import Seq2SeqPolicy
from irltt.pretrained.loading import find_file, hub_arguments, loading
from irltt.pretrained.model_files import DECODING_FILE, require_whole
from irltt.pretrained.saved import ENERGY_KINDS, TOKENIZER, WEIGHTS_FILE, SavedModel


def load_policy(name: str | os.PathLike[str], tokenizer: Any = None, **kwargs: Any) -> Policy:
    """`kwargs` go to `from_pretrained`. Weights are float32 unless they say otherwise: small updates need it.

    `src_lang` and `tgt_lang` are set on the tokenizer instead.
    """
    name = os.path.expanduser(name)
    kwargs = {"dtype": torch.float32, "trust_remote_code": False, **kwargs}
    hub, languages = hub_arguments(kwargs), {key: kwargs.pop(key) for key in LANGUAGE_ARGUMENTS if key in kwargs}
    with loading(name):
        require_whole(name, (DECODING_FILE, WEIGHTS_FILE, *(() if tokenizer is None else TOKENIZER)), **hub)
        saved = SavedModel.find(name, **hub)  # refuses an input format that this version lacks
        if saved and saved.kind in ENERGY_KINDS:
            raise InputError(f"{name}: is an energy network, and writes no text; use irltt predict")
        if adapter_config := find_file(name, ADAPTER_CONFIG, **hub):
            model = _load_adapter(name, json.loads(adapter_config.read_bytes()), hub, kwargs)
        else:
            model = _load_model(name, kwargs)
        if tokenizer is None:
            source = name
            if adapter_config and not find_file(name, "tokenizer_config.json", **hub):
                source, hub = model.config.name_or_path, hub | {"revision": model.active_peft_config.revision}
            tokenizer = AutoTokenizer.from_pretrained(source, **hub, trust_remote_code=kwargs["trust_remote_code"])
    set_languages(tokenizer, languages)
    policy = policy_of(model, tokenizer)
    if saved:
        policy.chat_template_kwargs = saved.chat_template_kwargs
        policy.set_input_format(saved.linearization, saved.prompt_format)
        if policy.prompt_format.num_examples:
            policy.examples = PromptExamples.from_pretrained(name, **hub_arguments(kwargs))
    return policy


def policy_of(model: Any, tokenizer: Any = None) -> Policy:
    if isinstance(model, PeftModel):
        policy = policy_of(model.get_base_model(), tokenizer)
        attach(policy, model)
        return policy
    if tokenizer is None:
        if not model.config.name_or_path:
            raise InputError("this model was not loaded by name, so pass its tokenizer as processing_class")
        with loading(model.config.name_or_path):
            tokenizer = AutoTokenizer.from_pretrained(model.config.name_or_path, trust_remote_code=False)
    if not model.can_generate() or tokenizer.eos_token_id is None:
        raise InputError(f"{type(model).__name__} cannot write a text to its end; use a seq2seq or a causal model")
    if model.config.model_type == PointerGeneratorConfig.model_type:
        if tokenizer.vocab_size != model.config.vocab_size:
            raise InputError(f"{model.name_or_path}: vocab.json is missing, or is another model's; restore its own")
        return PointerPolicy(model, tokenizer)
    return (Seq2SeqPolicy if model.config.is_encoder_decoder else CausalPolicy)(model, tokenizer)


def vocabulary_size(name: str | os.PathLike[str], **kwargs: Any) -> int:
    """How many tokens a model can write, read from its config or from that of an adapter's base."""
    name, hub = os.path.expanduser(name), hub_arguments(kwargs)
    with loading(name):
        if path := find_file(name, ADAPTER_CONFIG, **hub):
            adapter = json.loads(path.read_bytes())
            name, hub = adapter["base_model_name_or_path"] or name, hub | {"revision": adapter.get("revision")}
        config = AutoConfig.from_pretrained(name, **hub, trust_remote_code=kwargs.get("trust_remote_code", False))
    return config.get_text_config(decoder=True).vocab_size


def _load_model(name: str, kwargs: dict[str, Any]) -> Any:
    config = AutoConfig.from_pretrained(name, **hub_arguments(kwargs), trust_remote_code=kwargs["trust_remote_code"])
    auto_class = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    if type(config) is T5Config and not config.scale_decoder_outputs:
        return _load_t5_with_its_own_head(name, kwargs)
    return auto_class.from_pretrained(name, **kwargs)


def _load_t5_with_its_own_head(name: str, kwargs: dict[str, Any]) -> Any:
    """Flan-T5's config says that its output layer is not tied to its embeddings, and Transformers overrules that.

    It would then find two different weights, and warn. So the tie is taken back where the checkpoint has such a layer.
    """

    def tie_weights(model: Any, missing_keys: set[str] | None = None, **others: Any) -> None:
        if missing_keys is not None and not {"lm_head.weight", "shared.weight"} & missing_keys:
            model.all_tied_weights_keys.pop("lm_head.weight", None)
        stock.tie_weights(model, missing_keys, **others)

    stock: Any = T5ForConditionalGeneration
    untied: Any = type(stock.__name__, (stock,), {"tie_weights": tie_weights, "__module__": stock.__module__})
    model = untied.from_pretrained(name, **kwargs)
    model.__class__ = stock
    return model


def _load_adapter(name: str, config: dict[str, Any], hub: dict[str, Any], kwargs: dict[str, Any]) -> PeftModel:
    if not (base_name := config["base_model_name_or_path"]):
        raise InputError(f"{name}: this adapter does not name its base model; train with merge_adapter=True")
    with located(f"{name}: its base model"), loading(base_name):
        base = _load_model(base_name, kwargs | {"revision": config.get("revision")})
    if find_file(name, "generation_config.json", **hub):
        base.generation_config = GenerationConfig.from_pretrained(name, **hub)
    return PeftModel.from_pretrained(base, name, is_trainable=True, **hub)
