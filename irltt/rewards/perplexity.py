"""Fluency, as a language model's perplexity."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from transformers import AutoModelForCausalLM

from irltt.rewards.model_reward import ModelReward


class Perplexity(ModelReward):
    """Negative perplexity. For training, the reward set maps it onto [0, 1] by eq. 9."""

    needs_scaling = True

    def __init__(self, model: str = "openai-community/gpt2", batch_size: int = 8) -> None:
        super().__init__(AutoModelForCausalLM, model, batch_size)

    def __call__(self, completions: Sequence[str], **_: Any) -> list[float]:
        windows = [(text, window) for text in dict.fromkeys(completions) for window in self._windows(text)]
        windows.sort(key=lambda pair: len(pair[1]))
        losses: dict[str, list[float]] = {text: [] for text in completions}
        for start in range(0, len(windows), self.batch_size):
            texts, batch = zip(*windows[start : start + self.batch_size], strict=True)
            for text, token_losses in zip(texts, self._token_losses(batch), strict=True):
                losses[text] += token_losses
        # An empty text has no perplexity. It gets that of a blind guess, so that silence does not pay.
        blind = float(len(self.tokenizer))
        return [-(math.exp(sum(found) / len(found)) if (found := losses[text]) else blind) for text in completions]

    def _windows(self, text: str) -> list[list[int]]:
        """A start token and the text, cut to the model's context so that each token is predicted once."""
        start = self.tokenizer.bos_token_id if self.tokenizer.bos_token else self.tokenizer.eos_token_id
        encoded = self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        ids = [start, *encoded["input_ids"]]
        size = getattr(self.model.config, "max_position_embeddings", len(ids))
        return [ids[first : first + size + 1] for first in range(0, len(ids) - 1, size)]

    @torch.no_grad()
    def _token_losses(self, windows: Sequence[list[int]]) -> list[list[float]]:
        rows = [torch.tensor(window, device=self.model.device) for window in windows]
        inputs = nn.utils.rnn.pad_sequence([row[:-1] for row in rows], batch_first=True)
        logits = self.model(input_ids=inputs, attention_mask=torch.ones_like(inputs), use_cache=False).logits
        return [
            nn.functional.cross_entropy(scores[: len(row) - 1].float(), row[1:], reduction="none").tolist()
            for scores, row in zip(logits, rows, strict=True)
        ]
