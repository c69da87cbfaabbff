"""Load a pretrained model that scores texts, and feed it in batches. Metrics and rewards with a model build on this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Literal, TypeVar

import torch
from more_itertools import chunked, constrained_batches
from transformers import AutoTokenizer

from irltt.pretrained.loading import loading

DType = Literal["float32", "bfloat16"]
Item = TypeVar("Item")


class ScoringModel:
    """A base class that holds a pretrained model, in evaluation mode, and its tokenizer. No remote code is run.

    Args:
        auto_class: The Transformers class that loads the model, such as `AutoModelForCausalLM`.
        model: A folder, or a name on the Hub.
        batch_size: The number of inputs in a forward pass. By default a pass is filled up to a number of tokens.
        dtype: The type of the model's weights.
        revision: The model's branch, tag or commit on the Hub.
    """

    # These many tokens keep the device busy. A larger batch would only cost memory.
    tokens_per_batch: ClassVar = {"cpu": 512, "accelerator": 4096}

    def __init__(
        self,
        auto_class: Any,
        model: str,
        batch_size: int | None = None,
        dtype: DType = "float32",
        revision: str | None = None,
    ) -> None:
        self.batch_size = batch_size
        with loading(model):
            self.tokenizer = AutoTokenizer.from_pretrained(model, revision=revision, trust_remote_code=False)
            self.model = auto_class.from_pretrained(model, revision=revision, dtype=dtype, trust_remote_code=False)
        self.model.eval()

    def batches(self, items: Iterable[Item], count_tokens: Callable[[Item], int]) -> Iterator[Sequence[Item]]:
        """Split `items`, in their order, into batches. An item with more tokens than fit gets a batch of its own."""
        if self.batch_size:
            return chunked(items, self.batch_size)
        budget = self.tokens_per_batch["cpu" if self.model.device.type == "cpu" else "accelerator"]
        return constrained_batches(items, budget, get_len=count_tokens, strict=False)

    def to(self, device: torch.device) -> None:
        self.model.to(device)
