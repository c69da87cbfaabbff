"""Run the judge's linear layers in 8-bit integers, on a CPU that has instructions for them."""

import logging
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from transformers import PreTrainedTokenizerBase

from irltt.packed.deberta import DebertaPath, apply_each
from irltt.packed.int8 import Int8Product, has_int8_kernels

logger = logging.getLogger(__name__)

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
