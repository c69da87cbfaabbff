"""Run linear layers in 8-bit integers on a CPU, by oneDNN's kernels."""

import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

_OUTLIERS = 15  # input channels; with the bias they fill a vector register
_NARROWEST = 64  # a narrower layer, such as a router among experts, costs little and needs its precision


def has_int8_kernels() -> bool:
    """Tell whether the CPU has instructions for products of 8-bit integers, with oneDNN to use them."""
    return can_run_int8() and torch.cpu._is_vnni_supported()


def can_run_int8() -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return all((is_x86, torch.backends.mkldnn.is_available(), torch.backends.mkldnn.enabled))


class Int8Product:
    """Applies linear layers to the same tokens, with one scale for each token and one for each output channel.

    A few input channels have values or weights a hundred times the others'. They would set the scales and round the
    rest to nothing, so they stay in float32, as in LLM.int8() (Dettmers et al. 2022). `sample` holds typical inputs,
    which show those channels.
    """

    def __init__(self, layers: Sequence[Any], sample: Tensor, outliers: int = _OUTLIERS) -> None:
        weight = torch.cat([layer.weight.float() for layer in layers])
        sizes = sample.abs().amax(0) * torch.maximum(weight.amax(0), -weight.amin(0))
        self.sizes = [layer.out_features for layer in layers]
        self.outliers = sizes.topk(min(outliers, len(sizes) // 8)).indices
        self.is_usual = torch.ones_like(sizes).index_fill_(0, self.outliers, 0)
        # Without VNNI, two products are added in 16 bits, which only 7-bit inputs cannot overflow.
        self.limit = 127 if torch.cpu._is_vnni_supported() else 63
        bias = torch.cat([torch.zeros(each.out_features) if each.bias is None else each.bias for each in layers])
        rounded, scales = _rounded(weight * self.is_usual, 127)
        self.scales, self.unscaled = scales.T, (torch.ones(len(weight)), torch.zeros(len(weight), dtype=torch.long))
        exact = weight[:, self.outliers].T
        # The inputs' mean is far from zero, so the weights' rounding errors would shift every token alike.
        bias = bias.float() + weight.mul_(self.is_usual).sub_(rounded * scales) @ sample.mean(0)
        self.exact = torch.cat([exact, bias[None]])
        self.packed = torch.ops.onednn.qlinear_prepack(rounded.to(torch.int8), None)

    def __call__(self, inputs: Tensor) -> Sequence[Tensor]:
        exact = nn.functional.pad(inputs[:, self.outliers].float(), (0, 1), value=1.0)
        return (
            self._product(*_rounded(inputs * self.is_usual, self.limit)).addmm_(exact, self.exact).split(self.sizes, 1)
        )

    def lost_by_rounding(self, inputs: Tensor) -> Tensor:
        """Give what the outputs lack because the inputs were rounded. Three further digits make that up."""
        rest, digits = inputs * self.is_usual, []
        for _ in range(4):
            digits.append(_rounded(rest.clone(), self.limit))
            rest -= digits[-1][0] * digits[-1][1]
        return self._product(*map(torch.cat, zip(*digits[1:], strict=True))).unflatten(0, (3, -1)).sum(0)

    def _product(self, rounded: Tensor, scales: Tensor) -> Tensor:
        inputs = rounded.add_(self.limit + 1).to(torch.uint8), 1.0, self.limit + 1
        weights, outputs = (self.packed, *self.unscaled, None), (1.0, 0, torch.float32)
        return (
            torch.ops.onednn.qlinear_pointwise(*inputs, *weights, *outputs, "none", [], "")
            .mul_(scales)
            .mul_(self.scales)
        )


def _rounded(rows: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Return whole numbers up to `limit`, and a scale for each row. It overwrites `rows`."""
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scales = largest.clamp_(min=1e-30).div_(limit)
    return rows.mul_(scales.reciprocal()).round_(), scales


class Int8Linear(nn.Module):
    """Takes the place of a language model's linear layer. Its first input is the sample of its `Int8Product`."""

    outliers = 63

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features = layer.in_features, layer.out_features
        self.is_exact, self.waiting = False, [layer]

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, self.in_features)
        if self.waiting:  # a model's first token has huge values that no other has, so it is no part of the sample
            self.product = Int8Product([self.waiting.pop()], rows[1:], self.outliers)
        [outputs] = self.product(rows)
        if self.is_exact:
            outputs += self.product.lost_by_rounding(rows)
        return outputs.view(*inputs.shape[:-1], -1)


@torch.no_grad()
def to_int8(model: nn.Module, run: Callable[[], object]) -> None:
    """Put a model's linear layers into int8, and the rest into float32. `run` passes it a typical input.

    One layer is widened at a time, so a model that was loaded in half precision is never whole in float32.
    """
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear and min(child.in_features, child.out_features) >= _NARROWEST:
                setattr(parent, name, Int8Linear(child))
    model.float()
    run()


@contextmanager
def without_rounding(model: nn.Module) -> Iterator[None]:
    """Have the int8 layers keep all of their inputs. Rounding would turn float32's noise into visible differences."""
    layers = [module for module in model.modules() if isinstance(module, Int8Linear)]
    for layer in layers:
        layer.is_exact = True
    try:
        yield
    finally:
        for layer in layers:
            layer.is_exact = False
