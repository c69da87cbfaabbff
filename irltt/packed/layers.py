"""Faster forms of linear layers, embeddings, dropout, GELU and attention, and a copy of a model that uses them."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

_SMALL_BATCH = range(5, 49)
_MOST_PACKED = 400_000_000  # parameters of a model
_CALLS_BEFORE_PACKING = 2  # these read the prompts and write the first token, with other numbers of rows
_FREE_ROWS = 16  # up to here a product waits for the weights, so rows of padding cost nothing

_may_pack = ContextVar("may_pack", default=False)


@contextmanager
def packing_weights() -> Iterator[None]:
    """Let the decoders that are made within this hold a copy of a small model's weights, in MKL's own layout.

    MKL reserves several times the model's memory for that. It suits training, which can reuse its backward pass's.
    """
    token = _may_pack.set(bool(torch.backends.mkldnn.enabled) and hasattr(torch.ops.mkl, "_mkl_linear"))
    try:
        yield
    finally:
        _may_pack.reset(token)


def share_weights(module: nn.Module, configs: dict[int, Any]) -> Any:
    """New modules and configs around the same parameters. `configs` collects the copied configs.

    Torch has no public way to do this but `deepcopy`, which is far slower, so this sets a module's `_modules`.
    """
    twin = object.__new__(type(module))
    own = vars(twin)
    own.update(nn.Module.__getstate__(module))  # as `copy.copy` does, but that refuses a parametrized layer
    own.pop("forward", None)  # Accelerate's and DDP's wrappers would call the original
    own["_modules"] = {
        name: None if child is None else share_weights(child, configs) for name, child in own["_modules"].items()
    }
    if isinstance(own.get("config"), PreTrainedConfig):
        own["config"] = copy.deepcopy(own["config"], configs)
    return twin


def fast_copy(model: PreTrainedModel, configs: dict[int, Any], decoding: bool = False) -> Any:
    """Copy a language model as `share_weights` does, and give the copy faster layers.

    The copy keeps the training or evaluation mode that the model has at this moment.
    """
    twin, head = share_weights(model, configs), model.get_output_embeddings()
    packs = decoding and _may_pack.get() and model.num_parameters() <= _MOST_PACKED
    for module in twin.modules():
        if type(module) is nn.Dropout:
            module.forward = partial(drop, copy.copy(module))  # type: ignore[method-assign]
        elif type(module) is NewGELUActivation:  # its eight operations each keep a tensor for the backward pass
            module.forward = partial(nn.functional.gelu, approximate="tanh")
        elif isinstance(module, nn.Embedding) and type(head) is nn.Linear and module.weight is head.weight:
            module.sparse |= head.weight.is_cpu  # its gradient's few rows are added to the output layer's dense one
        elif decoding and type(module) in (nn.Linear, Conv1D):
            module.forward = SmallBatchLinear(copy.copy(module), packs)
    return twin


class SmallBatchLinear:
    """Applies a linear layer during decoding, when there is one token a text and the weights do not change.

    For a small batch, a CPU's `x @ W.T` spends most of its time in rearranging W, and `W @ x.T` spends less.
    With `packs`, MKL rearranges W once, for one number of rows. Fewer rows are padded to that, unless they are few.
    """

    def __init__(self, layer: Any, packs: bool = False) -> None:
        self.layer, self.calls, self.packed_rows = layer, 0, 0
        self.packs = packs and layer.weight.is_cpu and layer.weight.dtype == torch.float32

    @cached_property
    def weight(self) -> Tensor:
        return self.layer.weight.T.contiguous() if type(self.layer) is Conv1D else self.layer.weight

    @cached_property
    def narrowed(self) -> list[Any]:
        """The weight and the bias in autocast's type. Autocast itself would cast frozen ones again for each token."""
        dtype = torch.get_autocast_dtype(self.weight.device.type)
        return [None if part is None else part.to(dtype) for part in (self.weight, self.layer.bias)]

    def __call__(self, inputs: Tensor) -> Tensor:
        if torch.is_autocast_enabled(inputs.device.type):
            return nn.functional.linear(inputs, *self.narrowed)
        rows = inputs.reshape(-1, inputs.shape[-1])
        if self._is_packed_for(len(rows)):
            return self._packed_product(rows).view(*inputs.shape[:-1], -1)
        if not inputs.is_cpu or len(rows) not in _SMALL_BATCH:
            return self.layer(inputs)
        outputs = (self.weight @ rows.T).T.contiguous().view(*inputs.shape[:-1], -1)
        return outputs if self.layer.bias is None else outputs.add_(self.layer.bias)

    def _is_packed_for(self, count: int) -> bool:
        self.calls += 1
        if self.packs and self.calls == _CALLS_BEFORE_PACKING + 1:
            self.packed, self.packed_rows = torch.ops.mkl._mkl_reorder_linear_weight(self.weight, count), count
        return count <= self.packed_rows <= max(_FREE_ROWS, 4 * count)

    def _packed_product(self, rows: Tensor) -> Tensor:
        size, count = self.packed_rows, len(rows)
        if count == size:
            return torch.ops.mkl._mkl_linear(rows, self.packed, self.weight, self.layer.bias, size)
        return self._packed_product(nn.functional.pad(rows, (0, 0, 0, size - count)))[:count]


def dropout(inputs: Tensor, rate: float) -> Tensor:
    """Dropout that draws 16 random bits a value. On a CPU, torch's draws take longer than the products around them."""
    dropped = round(rate * 2**16)
    if not inputs.is_cpu or not 0 < dropped < 2**16:
        return nn.functional.dropout(inputs, rate) if rate else inputs
    # Seeded from torch, whose state is what checkpoints save and restore.
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-inputs.numel() // 4)).view(np.uint16)
    kept = torch.from_numpy((bits[: inputs.numel()] >= dropped).view(np.uint8)).view(inputs.shape)
    return inputs * kept.to(inputs.dtype).mul_(2**16 / (2**16 - dropped))


def drop(layer: nn.Dropout, inputs: Tensor) -> Tensor:
    return dropout(inputs, layer.p if layer.training else 0.0)


def soft_cap(scores: Tensor, cap: float | None) -> Tensor:
    return scores if cap is None else (scores / cap).tanh() * cap


def attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor, scale: float, rate: float, cap: float | None = None
) -> Tensor:
    """Attention on (rows, heads, width, size), with a `bias` added to its scores, and dropout at `rate`."""
    # No fused kernel has a soft cap, and the CPU's has neither dropout nor a gradient for the bias.
    if cap is None and not (query.is_cpu and (rate or bias.requires_grad)):
        return nn.functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype), rate, scale=scale)
    scores = soft_cap((query if scale == 1 else query * scale) @ key.mT, cap).add_(bias)
    return dropout(scores.softmax(-1), rate) @ value
