"""Decoder-only models, such as GPT-2 and SmolLM2."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from irltt.packed.paths import causal_path
from irltt.policies.base import Policy, logits_only_at
from irltt.policies.prompts.format import CUED, PromptFormat
from irltt.tables.example import Table
from irltt.tables.prompts import prompt_of


def _positions(model: PreTrainedModel, mask: Tensor, last: int) -> dict[str, Tensor]:
    """Left padding must not shift the positions. Models without `position_ids` work them out from the mask."""
    if "position_ids" not in inspect.signature(type(model).forward).parameters:
        return {}
    return {"position_ids": (mask.cumsum(1) - 1).clamp(min=0)[:, -last:]}


class CausalDecoder:
    """A `Decoder` that runs a causal model's own forward pass, with its own cache."""

    def __init__(self, model: PreTrainedModel, inputs: dict[str, Tensor]) -> None:
        self.model, self.prompts, self.mask = model, inputs["input_ids"], inputs["attention_mask"]
        self.cache: Any = None

    def step(self, tokens: Tensor | None) -> Tensor:
        if tokens is None:
            ids = self.prompts
        else:
            ids, self.mask = tokens[:, None], nn.functional.pad(self.mask, (0, 1), value=1)
        last = torch.zeros_like(ids, dtype=torch.bool)
        last[:, -1] = True
        positions = _positions(self.model, self.mask, ids.shape[1])
        with logits_only_at(self.model, last):
            output = self.model(input_ids=ids, attention_mask=self.mask, cache=self.cache, use_cache=True, **positions)
        self.cache = output.cache
        return output.logits[0]

    def select(self, rows: Tensor) -> None:
        self.mask = self.mask[rows]
        self.cache.reorder_cache(rows)


class CausalPolicy(Policy):
    """A decoder-only model, which continues the prompt with the text."""

    kind = "causal"
    prompt_format = PromptFormat(CUED)
    learning_rates = {"mle": 1e-4, "rl": 1e-5}

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(model, tokenizer)
        tokenizer.padding_side = "left"
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token

    def room(self, input_length: int) -> int | None:
        return None if self.max_positions is None else max(0, self.max_positions - input_length)

    def target(self, table: Table, text: str) -> list[int]:
        gap = "" if prompt_of(table) else self.prompt_format.gap
        return [*self.tokenizer(gap + text, add_special_tokens=False, verbose=False)["input_ids"], self.end_id]

    def fast_path(self) -> Any:
        return causal_path(self.model)

    def _decoder(self, inputs: dict[str, Tensor]) -> CausalDecoder:
        return CausalDecoder(self.model, inputs)

    def _prefixes(self, inputs: dict[str, Tensor]) -> Tensor:
        return inputs["input_ids"]

    def _read(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        return [ids[mask == 1] for ids, mask in zip(inputs["input_ids"], inputs["attention_mask"], strict=True)]

    def _logits(
        self, forward: nn.Module, memory: list[Tensor], owners: Tensor, ids: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        # Each row is prompt, text, padding. No token attends to what follows it, so no attention mask is needed.
        prompts = [memory[owner] for owner in owners.tolist()]
        rows = [torch.cat([prompt, text[kept][:-1]]) for prompt, text, kept in zip(prompts, ids, mask, strict=True)]
        joined = nn.utils.rnn.pad_sequence(rows, batch_first=True)
        first = torch.tensor([len(prompt) - 1 for prompt in prompts], device=ids.device)[:, None]
        place = torch.arange(joined.shape[1], device=ids.device) - first
        with logits_only_at(self.model, (place >= 0) & (place < mask.sum(1, keepdim=True))):
            return forward(input_ids=joined, attention_mask=torch.ones_like(joined), use_cache=False).logits[0], None
