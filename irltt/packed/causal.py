"""The fast path of decoder-only models: what prompts and texts have in common goes through the model once."""

from collections.abc import Callable, Sequence
from os.path import commonprefix
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from irltt.packed.caches import CompletionCache, PrefixCache, PromptCache, RowGroups, by_key_head, by_token
from irltt.packed.interface import PackedMask, PackedModel
from irltt.packed.language import LanguagePath, Prompts, WeightedSequence
from irltt.packed.layers import soft_cap
from irltt.packed.packing import Packing
from irltt.packed.trees import TreeAttention

_SHORTEST_PREFIX = 8  # tokens; a shorter one is not worth a cache of its own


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
        model, attend = PackedModel(self.model), TreeAttention(packing)
        return model(packing.tokens, packing.positions, attend, lambda states: head(states[list(wanted)])), places

    def decoder(self, prompts: Prompts, max_length: int) -> "PackedCausalDecoder":
        return PackedCausalDecoder(self.model, prompts, max_length)


class PackedCausalDecoder:
    """Writes a token at a time for `irltt.policies.sampling`. It starts with one row for each prompt."""

    def __init__(self, model: PreTrainedModel, prompts: Prompts, max_length: int) -> None:
        packing = Packing(prompts, model.device, [0] * len(prompts))
        self.model, self.cache = PackedModel(model, decoding=True), CachedAttention(packing, max_length)
        head, last = self.model.head, [row[-1] for row in packing.places]
        self.first = self.model(packing.tokens, packing.positions, self.cache.fill, lambda states: head(states[last]))

    @torch.inference_mode()
    def step(self, tokens: Tensor | None) -> Tensor:
        if tokens is None:
            return self.first
        return self.model(tokens, self.cache.next_positions(), self.cache.attend, self.model.head)

    @torch.inference_mode()
    def select(self, rows: Tensor) -> None:
        self.cache.select(rows)


class CachedAttention:
    """Attention for one new token a row, over three caches: the shared prefix, the rest of its prompt, and its text."""

    def __init__(self, packing: Packing, max_length: int) -> None:
        self.packing, self.max_length, self.within_prompts = packing, max_length, TreeAttention(packing)
        shared = len(commonprefix([row[:-1] for row in packing.places]))
        self.shared = shared if shared >= _SHORTEST_PREFIX else 0
        self.groups = RowGroups(len(packing.places), packing.tokens.device)
        self.layers: list[list[Any]] = []  # each one's caches, in the order in which the model attends
        self.lengths = packing.mask.sum(1, keepdim=True)  # of each row's prompt
        self.places = torch.arange(packing.width, device=packing.tokens.device)

    def fill(self, query: Tensor, key: Tensor, value: Tensor, *others: Any) -> Tensor:
        """The `Attend` for the prompts, which fills the caches."""
        parts = [part.to(value.dtype) for part in (key, value)]  # under autocast, rotary embeddings widen the keys
        keys, values = (self.packing.spread(part, start=self.shared).transpose(0, 1) for part in parts)
        prefix = [PrefixCache(*(part[: self.shared].transpose(0, 1) for part in parts))] if self.shared else []
        self.layers.append([*prefix, PromptCache(keys, values, self.groups), CompletionCache(self.max_length)])
        return self.within_prompts(query, key, value, *others)

    def next_positions(self) -> Tensor:
        """Begin a step, and give the position of each row's new token."""
        written = self.lengths + torch.arange(self.layers[0][-1].width + 1, device=self.lengths.device)
        self.positions = written[:, -1:]
        # Padding is put after the present token, where a causal mask hides it.
        prompts = torch.where(self.places < self.lengths, self.places, self.positions + 1)
        self.key_positions = torch.cat([prompts, written], 1)
        self.remaining = iter(self.layers)
        self.biases: dict[Callable[..., Tensor], Tensor] = {}  # by the rule of the mask
        return self.positions[:, 0]

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, mask: PackedMask, scale: float, _: float, cap: float | None
    ) -> Tensor:
        caches, query = next(self.remaining), by_key_head((query * scale).to(value.dtype), key.shape[1])
        caches[-1].append(key, value)
        if mask.rule not in self.biases:
            allowed = mask.rule(0, 0, self.positions, self.key_positions)
            self.biases[mask.rule] = torch.where(allowed, 0.0, -torch.inf)[:, None]
        scores = soft_cap(torch.cat([cache.scores(query) for cache in caches], -1), cap)
        weights = (scores + self.biases[mask.rule]).softmax(-1).to(value.dtype)
        parts = weights.split([cache.width for cache in caches], -1)
        first, *others = (cache.mix(part) for cache, part in zip(caches, parts, strict=True))
        return by_token(sum(others, first))

    def select(self, rows: Tensor) -> None:
        self.lengths, kept = self.lengths[rows], self.groups.select(rows)
        for *_, prompts, texts in self.layers:
            texts.select(rows)
            if kept is not None:
                prompts.keep(kept)
