"""What the components with a model of their own share."""

from typing import Any, Literal

import torch
from transformers import AutoTokenizer

from irltt.pretrained import loading

Precision = Literal["float32", "bfloat16"]


class ModelReward:
    rows_on_cpu = 8  # enough to fill the products; more would only cost memory

    def __init__(self, auto_class: Any, model: str, batch_size: int | None, dtype: Precision = "float32") -> None:
        self.batch_size = batch_size
        with loading(model):
            self.tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
            self.model = auto_class.from_pretrained(model, dtype=dtype, trust_remote_code=False).eval()

    @property
    def rows(self) -> int:
        """How many go through the model together."""
        return self.batch_size or (self.rows_on_cpu if self.model.device.type == "cpu" else 32)

    def to(self, device: torch.device) -> None:
        self.model.to(device)
