"""The fast path of decoder-only models: a prompt goes through the model once, for all the texts that follow it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from irltt.packed.caches import CompletionCache, PromptCache, RowGroups
from irltt.packed.interface import PackedMask, PackedModel
from irltt.packed.language import LanguagePath, Prompts, WeightedSequence
from irltt.packed.layers import attention, soft_cap
from irltt.packed.packing import Packing


class CausalPath(LanguagePath):
    """Scores and writes texts with any causal model that `irltt.packed.probe` has accepted."""

    def _outputs(self, prompts: Prompts, texts: Sequence[WeightedSequence]) -> tuple[Tensor, list[list[int]]]:
        rows = [[*prompts[text.owner], *text.ids[:-1]] for text in texts]
        packing = Packing(rows, self.device, [0] * len(rows))
        wanted: dict[int, int] = {}  # the tokens that predict a text's token, which leaves out most of a prompt
        places = [
            [wanted.setdefault(place, len(wanted)) for place in row[-len(text.ids) :]]
            for row, text in zip(packing.places, texts, strict=True)
        ]
        head = torch.nn.Identity() if self.linear_head else self.model.get_output_embeddings()
        attend = partial(attend_within_rows, packing)
        model = PackedModel(self.model)
        return model(packing.tokens, packing.positions, attend, lambda states: head(states[list(wanted)])), places

    def decoder(self, prompts: Prompts, max_length: int) -> "PackedCausalDecoder":
        return PackedCausalDecoder(self.model, prompts, max_length)


def attend_within_rows(
    packing: Packing, query: Tensor, key: Tensor, value: Tensor, mask: PackedMask, *settings: Any
) -> Tensor:
    """An `Attend` under which each packed token sees the earlier tokens of its own sequence."""
    positions = torch.arange(packing.width, device=query.device)
    bias = mask.bias(positions[:, None], positions[None])
    query, key, value = map(packing.spread, (query, key, value))
    return packing.gather(attention(query, key, value, bias, *settings))


class PackedCausalDecoder:
    """Writes a token at a time for `irltt.policies.sampling`. It starts with one row for each prompt."""

    def __init__(self, model: Any, prompts: Prompts, max_length: int) -> None:
        packing = Packing(prompts, model.device, [0] * len(prompts))
        self.model, self.cache = PackedModel(model, decoding=True), CachedAttention(packing, max_length)
        head, last = self.model.head, [row[-1] for row in packing.places]
        self.first = self.model(packing.tokens, packing.positions, self.cache.fill, lambda states: head(states[last]))

    def step(self, tokens: Tensor | None) -> Tensor:
        if tokens is None:
            return self.first
        return self.model(tokens, self.cache.next_positions(), self.cache.attend, self.model.head)

    def select(self, rows: Tensor) -> None:
        self.cache.select(rows)


class CachedAttention:
    """Attention for one new token a row, over the cached keys and values of its prompt and of its text so far."""

    def __init__(self, packing: Packing, max_length: int) -> None:
        self.packing, self.max_length = packing, max_length
        self.groups = RowGroups(len(packing.places), packing.tokens.device)
        self.layers: list[tuple[PromptCache, CompletionCache]] = []  # in the order in which the model attends
        # For each row, the position of each cached key: first the padded prompt's, then the text's.
        self.key_positions = torch.arange(packing.width, device=packing.tokens.device).expand_as(packing.mask)
        self.lengths = packing.mask.sum(1)

    def fill(self, query: Tensor, key: Tensor, value: Tensor, *others: Any) -> Tensor:
        """The `Attend` for the prompts, which fills the cache."""
        keys, values = self.packing.spread(key), self.packing.spread(value)
        prompt = PromptCache(keys, values, self.packing.padding_bias(), self.groups)
        self.layers.append((prompt, CompletionCache(self.max_length)))
        return attend_within_rows(self.packing, query, key, value, *others)

    def next_positions(self) -> Tensor:
        """Begin a step, and give the position of each row's new token."""
        self.key_positions = torch.cat([self.key_positions, self.lengths[:, None]], 1)
        self.lengths, self.remaining = self.lengths + 1, iter(self.layers)
        return self.key_positions[:, -1]

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, mask: PackedMask, scale: float, _: float, cap: float | None
    ) -> Tensor:
        (prompt, text), query = next(self.remaining), query * scale
        text.append(key, value)
        scores = torch.cat([prompt.scores(query, cap), soft_cap(text.scores(query), cap)], -1)
        if (bias := mask.bias(self.key_positions[:, -1:], self.key_positions)) is not None:
            scores += bias[:, None]
        weights = scores.softmax(-1)
        return (prompt.mix(weights[..., : -text.length]) + text.mix(weights[..., -text.length :])).flatten(1)

    def select(self, rows: Tensor) -> None:
        self.key_positions, self.lengths = self.key_positions[rows], self.lengths[rows]
        self.groups.select(rows)
        for _, text in self.layers:
            text.select(rows)
