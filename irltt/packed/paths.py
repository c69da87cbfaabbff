"""Chooses a model's fast path. A model without one takes its own forward pass, and a warning says why, once."""

import functools
import logging
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn
from transformers import (
    DebertaV2ForSequenceClassification,
    DistilBertForQuestionAnswering,
    PreTrainedModel,
    T5ForConditionalGeneration,
)

from irltt.models import PointerGenerator
from irltt.packed.causal import CausalPath
from irltt.packed.deberta import DebertaPath
from irltt.packed.interface import CannotPack
from irltt.packed.pointer.path import PointerPath
from irltt.packed.probe import probe
from irltt.packed.t5 import T5Path

logger = logging.getLogger(__name__)

_LIBRARIES = ("torch", "transformers", "peft", "irltt")
# For each model and each list of layer types that it has had: why it cannot be packed, and if its head is linear.
_PROBED: WeakKeyDictionary[nn.Module, dict[tuple[type, ...], tuple[str | None, bool]]] = WeakKeyDictionary()


def causal_path(model: PreTrainedModel) -> CausalPath | None:
    """The fast path of a decoder-only model of any family, if a probe shows that packing keeps its results."""
    reason, linear_head = _interception(model), False
    if not reason:
        reason, linear_head = _probe_once(model)
    return CausalPath(model, linear_head) if _accept(model, reason) else None


def t5_path(model: PreTrainedModel, start_id: int) -> T5Path | None:
    """The fast path of an encoder-decoder, which only T5 has. `start_id` is the decoder's first token."""
    reason = _difference_from(T5ForConditionalGeneration, model)
    if not reason and model.dtype == torch.float16:
        reason = "in float16 it needs Transformers' guards against overflow"
    return T5Path(model, start_id) if _accept(model, reason) else None


def pointer_path(model: PreTrainedModel) -> PointerPath | None:
    """The fast path of the pointer-generator. On an accelerator its own pass has a fused GRU, and needs none."""
    reason = _difference_from(PointerGenerator, model)
    if model.device.type != "cpu" or model.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
        reason = "its fast path is for float32 on a CPU"
    return PointerPath(model) if _accept(model, reason) else None


def is_distilbert(model: PreTrainedModel) -> bool:
    """Whether `irltt.packed.distilbert` can stand in for this question-answering model."""
    return _accept(model, _difference_from(DistilBertForQuestionAnswering, model))


def deberta_path(model: PreTrainedModel) -> DebertaPath | None:
    """The fast path of a classifier that is built as DeBERTa-v3 is. Others are common as judges, so none warns."""
    if _difference_from(DebertaV2ForSequenceClassification, model):
        return None
    encoder, embeddings = model.deberta.encoder, model.deberta.embeddings
    extras = (encoder.conv, embeddings.position_embeddings, embeddings.token_type_embeddings, embeddings.embed_proj)
    own = encoder.layer[0].attention.self
    is_usual = own.relative_attention and own.share_att_key and set(own.pos_att_type) == {"c2p", "p2c"}
    return DebertaPath(model) if is_usual and all(extra is None for extra in extras) else None


def _accept(model: PreTrainedModel, reason: str | None) -> bool:
    if reason:
        _warn_once(type(model).__name__, reason)
    return not reason


@functools.cache
def _warn_once(name: str, reason: str) -> None:
    logger.warning("%s takes its own forward pass, not irltt's fast path: %s", name, reason)


def _probe_once(model: PreTrainedModel) -> tuple[str | None, bool]:
    known, layers = _PROBED.setdefault(model, {}), tuple(map(type, model.modules()))
    if layers not in known:
        try:
            known[layers] = None, probe(model)
        except CannotPack as error:
            known[layers] = str(error), False
        except Exception as error:  # a layer that expects a mask tensor, for one, can fail in any way
            known[layers] = f"its layers do not take packed tokens ({error!r:.120})", False
    return known[layers]


def _interception(model: PreTrainedModel) -> str | None:
    """A hook or a replaced `forward` expects padded batches, so it rules out every fast path.

    Two are harmless: activation checkpointing hooks the embeddings, and autocast wraps the root's `forward`.
    """
    for name, module in model.named_modules():
        hooked = module._forward_hooks or module._forward_pre_hooks  # torch has no public way to ask
        if (hooked and not isinstance(module, nn.Embedding)) or (name and "forward" in vars(module)):
            return f"`{name or 'forward'}` is hooked or wrapped"
    return None


def _difference_from(kind: Any, model: PreTrainedModel) -> str | None:
    """These fast paths spell out the layers of `kind`, so they would skip whatever a model has in their place."""
    if type(model) is not kind:
        return f"only {kind.__name__} has one among such models"
    head = getattr(model, "lm_head", None)
    if head is not None and (type(head) is not nn.Linear or head.bias is not None):
        return "its output layer has an adapter or a bias"
    for name, module in model.named_modules():
        if any(module.children()) and type(module).__module__.partition(".")[0] not in _LIBRARIES:
            return f"`{name}` is a custom block"
    return _interception(model)
