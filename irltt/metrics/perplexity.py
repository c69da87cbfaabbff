"""Measure how fluent texts are, by their perplexity under a causal language model."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM

from irltt.packed.language import WeightedSequence
from irltt.packed.paths import causal_path
from irltt.pretrained.scoring_model import DType, ScoringModel

GPT2 = "openai-community/gpt2"


class LanguageModel(ScoringModel):
    """A causal language model that gives each text its perplexity. The arguments are those of `ScoringModel`."""

    def __init__(
        self, model: str = GPT2, batch_size: int | None = None, dtype: DType = "float32", revision: str | None = None
    ) -> None:
        super().__init__(AutoModelForCausalLM, model, batch_size, dtype, revision)

    def perplexities(self, texts: Sequence[str]) -> list[float]:
        """Return exp(the mean negative log-probability of its tokens) for each text."""
        windows = [(text, window) for text in dict.fromkeys(texts) for window in self._windows(text)]
        path = causal_path(self.model)
        # The fast path computes a shared beginning once. The plain one pads, and so wants windows of like length.
        windows.sort(key=lambda pair: pair[1] if path else [len(pair[1])])
        losses, counts = dict.fromkeys(texts, 0.0), dict.fromkeys(texts, 0)
        for batch in self.batches(windows, lambda pair: len(pair[1])):
            log_probs = self._log_probs(path, [window for _, window in batch])
            for (text, window), log_prob in zip(batch, log_probs.tolist(), strict=True):
                losses[text] -= log_prob
                counts[text] += len(window) - 1
        # An empty text has no perplexity. It gets that of a blind guess, so that saying nothing does not pay.
        return [math.exp(losses[text] / counts[text]) if counts[text] else float(len(self.tokenizer)) for text in texts]

    def _windows(self, text: str) -> list[list[int]]:
        """Cut a start token and the text's tokens into windows that fit the model and predict each token once."""
        start = self.tokenizer.bos_token_id if self.tokenizer.bos_token else self.tokenizer.eos_token_id
        encoded = self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        ids = [start, *encoded["input_ids"]]
        size = getattr(self.model.config, "max_position_embeddings", len(ids))
        return [ids[first : first + size + 1] for first in range(0, len(ids) - 1, size)]

    @torch.no_grad()
    def _log_probs(self, path: Any, windows: Sequence[list[int]]) -> Tensor:
        if path:
            sequences = [WeightedSequence(row, ids[1:]) for row, ids in enumerate(windows)]
            return path.log_probs([ids[:1] for ids in windows], sequences)
        rows = [torch.tensor(window, device=self.model.device) for window in windows]
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
        inputs, targets = ids[:, :-1].clamp(min=0), ids[:, 1:].flatten()
        logits = self.model(input_ids=inputs, attention_mask=torch.ones_like(inputs), use_cache=False).logits
        losses = nn.functional.cross_entropy(logits.flatten(0, 1).float(), targets, reduction="none", ignore_index=-1)
        return -losses.view_as(inputs).sum(1)
