"""What the components with a model of their own share."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar

import torch
from transformers import AutoTokenizer

from irltt.pretrained import loading

Precision = Literal["float32", "bfloat16"]
Item = TypeVar("Item")

_TOKENS_AT_ONCE = {"cpu": 512, "accelerator": 4096}


class ModelReward:
    def __init__(self, auto_class: Any, model: str, batch_size: int | None, dtype: Precision = "float32") -> None:
        self.batch_size = batch_size
        with loading(model):
            self.tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
            self.model = auto_class.from_pretrained(model, dtype=dtype, trust_remote_code=False).eval()

    def passes(self, items: Sequence[Item], tokens: Sequence[int]) -> Iterator[list[Item]]:
        """`batch_size` items at a time or, by default, as many as fill the products: more would only cost memory."""
        budget = self.batch_size or _TOKENS_AT_ONCE["cpu" if self.model.device.type == "cpu" else "accelerator"]
        batch: list[Item] = []
        used = 0
        for item, size in zip(items, [1] * len(items) if self.batch_size else tokens, strict=True):
            if batch and used + size > budget:
                yield batch
                batch, used = [], 0
            batch.append(item)
            used += size
        if batch:
            yield batch

    def to(self, device: torch.device) -> None:
        self.model.to(device)
