"""Have a causal model write token by token through its own forward pass, with its cache if that can be used."""

import inspect
import logging
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from irltt.policies.balancing import without_router_logits
from irltt.policies.base import logits_only_at
from irltt.policies.modes import evaluating

logger = logging.getLogger(__name__)

_HAS_A_CACHE: WeakKeyDictionary[nn.Module, bool] = WeakKeyDictionary()


class CausalDecoder:
    """A `Decoder` that runs a causal model's own forward pass, with its own cache."""

    def __init__(self, model: PreTrainedModel, inputs: dict[str, Tensor]) -> None:
        self.model, self.prompts, self.mask = model, inputs["input_ids"], inputs["attention_mask"]
        self.cache: Any = None

    def step(self, tokens: Tensor | None) -> Tensor:
        if tokens is None:
            ids = self.prompts
        else:
            ids, self.mask = tokens[:, None], nn.functional.pad(self.mask, (0, 1), value=1)
        last = torch.zeros_like(ids, dtype=torch.bool)
        last[:, -1] = True
        others = _positions(self.model, self.mask, ids.shape[1]) | without_router_logits(self.model)
        with logits_only_at(self.model, last):
            output = self.model(input_ids=ids, attention_mask=self._mask(), cache=self.cache, use_cache=True, **others)
        self.cache = output.cache
        return output.logits[0]

    def select(self, rows: Tensor) -> None:
        self.mask = self.mask[rows]
        self.cache.reorder_cache(rows)

    def _mask(self) -> Tensor:
        """A model without attention, such as Mamba, keeps no earlier tokens, and wants a mask of the new one alone."""
        return self.mask[:, -1:] if all(getattr(self.cache, "is_linear", None) or [False]) else self.mask


class RereadingDecoder:
    """A `Decoder` that reads each whole text again for every token. It needs neither a cache nor a mask."""

    def __init__(self, model: PreTrainedModel, inputs: dict[str, Tensor]) -> None:
        rows = [ids[mask == 1] for ids, mask in zip(inputs["input_ids"], inputs["attention_mask"], strict=True)]
        self.model, self.lengths = model, inputs["attention_mask"].sum(1, keepdim=True)
        self.ids = nn.utils.rnn.pad_sequence(rows, batch_first=True)  # after the text, where it has no effect

    def step(self, tokens: Tensor | None) -> Tensor:
        if tokens is not None:
            self.ids = nn.functional.pad(self.ids, (0, 1)).scatter(1, self.lengths, tokens[:, None])
            self.lengths = self.lengths + 1
        last = torch.arange(self.ids.shape[1], device=self.ids.device) == self.lengths - 1
        with logits_only_at(self.model, last):
            return self.model(input_ids=self.ids, attention_mask=torch.ones_like(self.ids), use_cache=False).logits[0]

    def select(self, rows: Tensor) -> None:
        self.ids, self.lengths = self.ids[rows], self.lengths[rows]


def has_a_cache(model: PreTrainedModel) -> bool:
    """Whether the model returns a cache whose rows can be dropped and copied.

    RWKV has a state that also takes in the padding, and RecurrentGemma keeps its state inside its layers.
    """
    if model not in _HAS_A_CACHE:
        ids = torch.zeros(1, 2, dtype=torch.long, device=model.device)
        with evaluating(model):
            output = model(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=True)
        _HAS_A_CACHE[model] = hasattr(getattr(output, "cache", None), "reorder_cache")
        if not _HAS_A_CACHE[model]:
            logger.warning("%s has no cache that a batch can share, so long texts are slow", type(model).__name__)
    return _HAS_A_CACHE[model]


def _positions(model: PreTrainedModel, mask: Tensor, last: int) -> dict[str, Any]:
    """Left padding must not shift the positions. Models without `position_ids` work them out from the mask."""
    if "position_ids" not in inspect.signature(type(model).forward).parameters:
        return {}
    return {"position_ids": (mask.cumsum(1) - 1).clamp(min=0)[:, -last:]}
