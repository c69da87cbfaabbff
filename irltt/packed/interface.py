"""Runs a causal model's own layers on packed tokens, through Transformers' `AttentionInterface`.

The model reads the N packed tokens as one long sequence, with their true positions. That is right for every layer that
treats each token alone. Attention does not, so it is handed to an `Attend`, which knows which tokens belong together.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedConfig, PretrainedConfig, PreTrainedModel

from irltt.packed.layers import fast_copy

_IMPLEMENTATION = "irltt_packed"
# What models pass to their attention function without changing its result. The mask already holds a sliding window.
_HARMLESS = {"position_ids", "use_cache", "sliding_window", "is_causal", "output_router_logits", "logits_to_keep"}

# From queries, keys and values (N, heads, size), a `PackedMask`, a scale, a dropout rate and a soft cap or None,
# to the attention's output (N, heads * size). Keys and values may have fewer heads than the queries.
Attend = Callable[[Tensor, Tensor, Tensor, "PackedMask", float, float, float | None], Tensor]


class CannotPack(Exception):
    """The model does something that a packed pass would get wrong. The message says what."""


@dataclass
class PackedMask:
    """Stands in for a mask tensor, and so reaches each attention layer, also when checkpointing runs that again.

    `rule` is the model's own test of whether one position may attend to another, such as a sliding window.
    """

    rule: Callable[..., Tensor]
    attend: Attend


class PackedModel:
    """A copy of a causal model that shares its weights, and takes packed tokens. The model itself is never changed."""

    def __init__(self, model: PreTrainedModel, decoding: bool = False) -> None:
        configs: dict[int, Any] = {}
        self.copy = fast_copy(model, configs, decoding)
        self.head = copy.copy(self.copy.get_output_embeddings())  # a call replaces the one inside the copy
        self.configs = [config for config in configs.values() if isinstance(config, PreTrainedConfig)]
        for config in self.configs:
            # `set_attn_implementation` judges a model by its source file, and refuses one that has none.
            config._attn_implementation = _IMPLEMENTATION

    def __call__(self, tokens: Tensor, positions: Tensor, attend: Attend, head: Callable[[Tensor], Tensor]) -> Tensor:
        """The logits for tokens (N,). `head` takes the place of the output layer, and gets the states (N, hidden)."""
        for config in self.configs:
            config.packed_attend = attend
        self.copy.get_output_embeddings().forward = lambda states: head(states[0])[None]
        inputs = {"input_ids": tokens[None], "position_ids": positions[None]}
        # Without a padding mask, Transformers would read the positions as sequences laid end to end.
        return self.copy(**inputs, attention_mask=torch.ones_like(tokens[None]), use_cache=False).logits[0]


def _mask(
    mask_function: Callable[..., Tensor], config: PretrainedConfig, use_vmap: bool = False, **_: object
) -> PackedMask:
    if use_vmap:  # Transformers' sign of a rule that the model added, which may look at more than positions
        raise CannotPack("it adds a rule of its own to the attention mask")
    return PackedMask(mask_function, config.packed_attend)


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any,
    dropout: float = 0.0,
    scaling: float | None = None,
    softcap: float | None = None,
    **others: Any,
) -> tuple[Tensor, None]:
    """Takes (1, heads, N, size), where keys and values may have fewer heads, and gives (1, N, heads, size)."""
    for name, setting in others.items():
        if name not in _HARMLESS and setting is not None and setting is not False:
            raise CannotPack(f"its attention takes `{name}`, which the packed attention does not implement")
    if not isinstance(attention_mask, PackedMask):
        raise CannotPack("it builds its own attention mask")
    query, key, value = (part[0].transpose(0, 1) for part in (query, key, value))
    heads, size = query.shape[1:]
    mixed = attention_mask.attend(query, key, value, attention_mask, scaling or size**-0.5, dropout, softcap)
    return mixed.unflatten(1, (heads, -1))[None], None


AttentionInterface.register(_IMPLEMENTATION, _attention)
AttentionMaskInterface.register(_IMPLEMENTATION, _mask)
