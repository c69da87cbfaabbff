"""Which models have a fast path. Any other, or one whose passes have been altered, takes its own forward pass."""

from typing import Any

import torch
from torch import nn
from transformers import (
    DistilBertForQuestionAnswering,
    GPT2LMHeadModel,
    LlamaForCausalLM,
    T5ForConditionalGeneration,
)

from irltt.models import PointerGenerator
from irltt.packed import stacks
from irltt.packed.causal import CausalPath
from irltt.packed.pointer import PointerPath
from irltt.packed.t5 import T5Path

_LIBRARIES = ("torch", "transformers", "peft", "irltt")


def causal_path(model: Any) -> CausalPath | None:
    if _is_stock(model, GPT2LMHeadModel) and not model.config.reorder_and_upcast_attn:
        return CausalPath(model, stacks.gpt2)
    return CausalPath(model, stacks.llama) if _is_stock(model, LlamaForCausalLM) else None


def t5_path(model: Any, start_id: int) -> T5Path | None:
    """Transformers keeps a T5 in float16 from overflowing by ways of its own."""
    known = _is_stock(model, T5ForConditionalGeneration) and model.dtype != torch.float16
    return T5Path(model, start_id) if known else None


def pointer_path(model: Any) -> PointerPath | None:
    """An accelerator has a fused GRU, which the model's own pass uses."""
    plain_floats = model.device.type == "cpu" and model.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return PointerPath(model) if plain_floats and _is_stock(model, PointerGenerator) else None


def is_distilbert(model: Any) -> bool:
    return _is_stock(model, DistilBertForQuestionAnswering)


def _is_stock(model: Any, kind: Any) -> bool:
    """A fast path would pass over a subclass, a block of the user's, a hook, or an adapter on the output layer."""
    head = getattr(model, "lm_head", None)
    return (
        type(model) is kind
        and (head is None or (type(head) is nn.Linear and head.bias is None))
        and not any(_is_altered(module, module is model) for module in model.modules())
    )


def _is_altered(module: nn.Module, is_root: bool) -> bool:
    """Activation checkpointing hooks the embeddings, which are called as usual; autocast wraps the root's `forward`."""
    hooked = module._forward_hooks or module._forward_pre_hooks
    replaced = any(module.children()) and type(module).__module__.partition(".")[0] not in _LIBRARIES
    return (
        bool(hooked and not isinstance(module, nn.Embedding)) or replaced or ("forward" in vars(module) and not is_root)
    )
