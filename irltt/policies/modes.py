"""Put a model into a mode for a while."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """No dropout and no gradients."""
    with _eval_mode(model), torch.no_grad():
        yield


@contextmanager
def without_dropout(model: nn.Module) -> Iterator[None]:
    """The distribution that the sampler saw, with gradients. Keep it open until the backward pass has run.

    Only evaluation mode stops all dropout: T5 and BART keep rates outside `nn.Dropout`. Two kinds of layer must stay in
    training mode, with their own rates at zero: cuDNN's RNNs, and those that checkpoint their activations.
    """
    rates = []
    with _eval_mode(model):
        for module in model.modules():
            if isinstance(module, nn.RNNBase) or getattr(module, "gradient_checkpointing", False):
                module.training = True
                own = vars(module).items()
                rates += [(module, name, rate) for name, rate in own if "drop" in name and isinstance(rate, float)]
        for module, name, _ in rates:
            setattr(module, name, 0.0)
        try:
            yield
        finally:
            for module, name, rate in rates:
                setattr(module, name, rate)


@contextmanager
def _eval_mode(model: nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training
