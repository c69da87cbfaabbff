"""Fluency, as a language model's perplexity."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM

from irltt.packed.language import WeightedSequence
from irltt.packed.paths import causal_path
from irltt.rewards.model_reward import ModelReward, Precision


class Perplexity(ModelReward):
    """Negative perplexity. For training, the reward set maps it onto [0, 1] by eq. 9."""

    needs_scaling = True

    def __init__(
        self, model: str = "openai-community/gpt2", batch_size: int | None = None, dtype: Precision = "float32"
    ) -> None:
        super().__init__(AutoModelForCausalLM, model, batch_size, dtype)

    def __call__(self, completions: Sequence[str], **_: Any) -> list[float]:
        windows = [(text, window) for text in dict.fromkeys(completions) for window in self._windows(text)]
        path = causal_path(self.model)
        # The fast path has no padding, and computes a shared beginning once; the plain one wants like lengths.
        windows.sort(key=lambda pair: pair[1] if path else [len(pair[1])])
        losses, counts = dict.fromkeys(completions, 0.0), dict.fromkeys(completions, 0)
        for pairs in self.passes(windows, [len(window) for _, window in windows]):
            texts, batch = zip(*pairs, strict=True)
            for text, window, log_prob in zip(texts, batch, self._log_probs(path, batch).tolist(), strict=True):
                losses[text] -= log_prob
                counts[text] += len(window) - 1
        # An empty text has no perplexity. It gets that of a blind guess, so that silence does not pay.
        blind = float(len(self.tokenizer))
        return [-(math.exp(losses[text] / counts[text]) if counts[text] else blind) for text in completions]

    def _windows(self, text: str) -> list[list[int]]:
        """A start token and the text, cut to the model's context so that each token is predicted once."""
        start = self.tokenizer.bos_token_id if self.tokenizer.bos_token else self.tokenizer.eos_token_id
        encoded = self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        ids = [start, *encoded["input_ids"]]
        size = getattr(self.model.config, "max_position_embeddings", len(ids))
        return [ids[first : first + size + 1] for first in range(0, len(ids) - 1, size)]

    @torch.no_grad()
    def _log_probs(self, path: Any, windows: Sequence[list[int]]) -> Tensor:
        if path:
            return path.log_probs(
                [ids[:1] for ids in windows], [WeightedSequence(row, ids[1:]) for row, ids in enumerate(windows)]
            )
        rows = [torch.tensor(window, device=self.model.device) for window in windows]
        inputs = nn.utils.rnn.pad_sequence([row[:-1] for row in rows], batch_first=True)
        logits = self.model(input_ids=inputs, attention_mask=torch.ones_like(inputs), use_cache=False).logits
        losses = [
            nn.functional.cross_entropy(scores[: len(row) - 1].float(), row[1:], reduction="sum")
            for scores, row in zip(logits, rows, strict=True)
        ]
        return -torch.stack(losses)
