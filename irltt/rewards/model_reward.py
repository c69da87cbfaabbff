"""What the components with a model of their own share."""

from typing import Any

import torch
from transformers import AutoTokenizer

from irltt.pretrained import loading


class ModelReward:
    def __init__(self, auto_class: Any, model: str, batch_size: int) -> None:
        self.batch_size = batch_size
        with loading(model):
            self.tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
            self.model = auto_class.from_pretrained(model, dtype=torch.float32, trust_remote_code=False).eval()

    def to(self, device: torch.device) -> None:
        self.model.to(device)
