"""Ways to run a model for a while: without gradients, without dropout, or under DDP's watch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

# Neither has dropout. In evaluation mode on a CPU, the first would round its inputs in a way that depends on the batch.
# The second would divide its layers' weights in place, and they would be trained and saved like that.
_ALWAYS_TRAINING = ("Linear8bitLt", "RwkvModel")


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Run the model without dropout and without gradients."""
    with _eval_mode(model), torch.no_grad():
        yield


@contextmanager
def without_dropout(model: nn.Module) -> Iterator[None]:
    """Run the model as the sampler did, but with gradients. Keep this open until the backward pass has run.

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
    for module, _ in modes:
        module.training = type(module).__name__ in _ALWAYS_TRAINING
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


def keep_gradients(model: nn.Module) -> None:
    """Stop bitsandbytes' 4-bit layers from taking their CPU kernel for inference, through which no gradient flows.

    A layer repacks its weights for that kernel on its first pass in evaluation mode, and keeps it in training mode too.
    """
    for module in model.modules():
        if getattr(module, "support_avx512bf16_for_cpu", False):
            module.support_avx512bf16_for_cpu = False  # type: ignore[assignment]
            module.state_dict()  # unpacks the weights, if the model has been used already


def through(wrapper: nn.Module | None, work: Callable[[], Tensor]) -> Tensor:
    """Run `work` in place of the model's `forward`, since DDP shares only the gradients of what ran in there."""
    wrapper = getattr(wrapper, "_orig_mod", wrapper)  # inside `torch.compile`'s
    if not isinstance(wrapper, DistributedDataParallel):
        return work()
    own = vars(wrapper.module)
    before = {name: own[name] for name in own.keys() & {"forward"}}
    own["forward"] = lambda _: work()
    try:
        return wrapper(None)  # on a GPU, DDP needs an argument
    finally:
        del own["forward"]
        own.update(before)
