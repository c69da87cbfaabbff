"""Run the judge's linear layers in 8-bit integers, on a CPU that has instructions for them."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase

from irltt.packed.deberta import DebertaPath, apply_each

logger = logging.getLogger(__name__)

_OUTLIERS = 15  # input channels; with the bias they fill a vector register
# What a layer's inputs look like is taken from these, never from the user's texts, so one text cannot sway another.
_SAMPLE = (
    (
        "This is about Alby. It is a town. Its population is 4,210. It is located in Sweden. Its mayor is Eva Lind.",
        "Alby, a lively Swedish town of 4,210 people, was founded in 1850.",
    ),
    (
        "The Orla lamp is made of brass, weighs 1.2 kg and costs $89. It doesn't need a bulb!",
        "The material of Orla is brass.",
    ),
    (
        "Tom Reed (born 3 May 1961) played for Leeds, and later coached the national team.",
        "The birth date of Leeds is Tom Reed.",
    ),
    (
        "This is about Saffron. Its food is Indian. It is not family friendly. Its rating is high.",
        "Children are welcome at Saffron.",
    ),
)


class Int8Product:
    """Applies linear layers to the same tokens, with one scale for each token and one for each output channel.

    A few of DeBERTa's input channels have values or weights a hundred times the others'. They would set the scales and
    round the rest to nothing, so they stay in float32, as in LLM.int8() (Dettmers et al. 2022). `sample` holds typical
    inputs, which show those channels.
    """

    def __init__(self, layers: Sequence[Any], sample: Tensor) -> None:
        weight, bias = (torch.cat([getattr(layer, name) for layer in layers]) for name in ("weight", "bias"))
        sizes = sample.abs().amax(0) * weight.abs().amax(0)
        self.sizes = [layer.out_features for layer in layers]
        self.outliers = sizes.topk(min(_OUTLIERS, len(sizes) // 8)).indices
        self.is_usual = torch.ones_like(sizes).index_fill_(0, self.outliers, 0)
        integers, scales = _quantize(weight * self.is_usual)
        self.integers, self.scales = integers.T.contiguous(), scales.T
        # The inputs' mean is far from zero, so the weights' rounding errors would shift every token alike.
        bias = bias + (weight * self.is_usual - integers * scales) @ sample.mean(0)
        self.exact = torch.cat([weight[:, self.outliers].T, bias[None]])

    def __call__(self, inputs: Tensor) -> Sequence[Tensor]:
        integers, scales = _quantize(inputs * self.is_usual)
        outputs = torch._int_mm(integers, self.integers).float().mul_(scales).mul_(self.scales)
        exact = nn.functional.pad(inputs[:, self.outliers].float(), (0, 1), value=1.0)
        return outputs.addmm_(exact, self.exact).split(self.sizes, 1)


def _quantize(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return integers, and a scale for each row. It overwrites `rows`."""
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scales = largest.clamp_(min=1e-30).div_(127)
    return rows.mul_(scales.reciprocal()).round_().to(torch.int8), scales


@torch.no_grad()
def use_int8(path: DebertaPath | None, tokenizer: PreTrainedTokenizerBase) -> None:
    """Put the path's linear layers into int8. Where that would not be faster, say so and leave them as they are."""
    if reason := _obstacle(path):
        logger.warning("the judge runs in float32, because int8 needs %s", reason)
        return
    assert path
    samples: dict[nn.Linear, Tensor] = {}

    def record(layers: Sequence[nn.Linear], inputs: Tensor) -> list[Tensor]:
        samples[layers[0]] = inputs
        return apply_each(layers, inputs)

    path.use_products(lambda layers: partial(record, layers))
    path.logits([tokenizer(*pair, verbose=False)["input_ids"] for pair in _SAMPLE])
    path.use_products(lambda layers: Int8Product(layers, samples[layers[0]].float()))


def _obstacle(path: DebertaPath | None) -> str | None:
    if path is None or any(type(module).__module__.startswith("peft") for module in path.model.modules()):
        return "a DeBERTa-v3 model without an adapter"
    if not (path.model.device.type == "cpu" and has_int8_kernels()):
        return "a CPU with AVX-512 VNNI"
    return None


def has_int8_kernels() -> bool:
    """Tell whether torch gives a CPU's integer products to oneDNN. Its own loop is far slower than float32."""
    return all((torch.cpu._is_vnni_supported(), torch.backends.mkldnn.is_available(), torch.backends.mkldnn.enabled))
