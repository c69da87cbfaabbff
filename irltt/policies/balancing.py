"""The loss that keeps a mixture of experts from sending all its tokens to a few of them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from irltt.errors import InputError
from irltt.policies.modes import evaluating

logger = logging.getLogger(__name__)

_COEFFICIENTS = ("router_aux_loss_coef", "aux_loss_coef", "moe_loss_weight")  # the last two are JetMoE's and DBRX's


def balancing_coefficient(model: PreTrainedModel) -> float:
    """The weight of the balancing loss. As in TRL, it is the config's, whatever `output_router_logits` says."""
    config = model.config.get_text_config(decoder=True)
    holders = config, getattr(config, "ffn_config", None)
    stated = [(name, value) for own in holders for name in _COEFFICIENTS if (value := getattr(own, name, None))]
    if not stated:
        return 0.0
    name, coefficient = stated[0]
    if _returns_the_loss(model):
        return coefficient
    problem = f"irltt cannot train {type(model).__name__} with its experts' balancing loss"
    if getattr(config, "output_router_logits", False):  # with which Transformers would train with it
        raise InputError(f"{problem}; to train without it, set {name}=0 in model_init_kwargs")
    logger.warning("%s, so %s=%g has no effect", problem, name, coefficient)
    return 0.0


@contextmanager
def balancing_losses(model: PreTrainedModel) -> Iterator[list[Tensor]]:
    """Have each forward pass work out its balancing loss, and add it to the list."""
    losses: list[Tensor] = []

    def ask(_: nn.Module, values: Any, arguments: dict[str, Any]) -> Any:
        return values, arguments | {"output_router_logits": True}

    with (
        model.register_forward_pre_hook(ask, with_kwargs=True),
        model.register_forward_hook(lambda _, __, output: losses.append(getattr(output, "aux_loss", None))),  # type: ignore[arg-type]
    ):
        yield losses


def without_router_logits(model: PreTrainedModel) -> dict[str, Any]:
    """Arguments for a pass with a cache, in which the balancing loss would fail on a mask longer than the input."""
    is_asked = getattr(model.config.get_text_config(decoder=True), "output_router_logits", False)
    return {"output_router_logits": False} if is_asked else {}


def _returns_the_loss(model: PreTrainedModel) -> bool:
    if model.config.is_encoder_decoder:
        return False
    ids = torch.zeros(1, 2, dtype=torch.long, device=model.device)
    with evaluating(model), balancing_losses(model) as losses:
        model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)
    return isinstance(losses[0], Tensor)
