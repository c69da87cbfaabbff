"""Share the gradients of a fast path among processes."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel


def through(wrapper: nn.Module | None, work: Callable[[], Tensor]) -> Tensor:
    """DDP shares only the gradients of what ran inside its `forward`, so `work` stands in for the model's."""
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
