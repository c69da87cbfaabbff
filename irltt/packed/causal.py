"""The fast path of decoder-only models: a prompt goes through the model once, for all the texts that follow it."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from irltt.packed.caches import Seating, TableCache, TextCache
from irltt.packed.language import LanguagePath, Prompts, WeightedSequence
from irltt.packed.layers import FewRows, attention, call
from irltt.packed.packing import Packing
from irltt.packed.stacks import Stack


class CausalPath(LanguagePath):
    def __init__(self, model: Any, stack: Stack) -> None:
        super().__init__(model)
        self.stack = stack

    def read(self, packing: Packing, kept: list[tuple[Tensor, Tensor]] | None = None) -> Tensor:
        """The final states. Each layer's keys and values are added to `kept`."""

        def attend(_: int, query: Tensor, key: Tensor, value: Tensor, scale: float, rate: float) -> Tensor:
            query, key, value = map(packing.spread, (query, key, value))
            if kept is not None:
                kept.append((key, value))
            return packing.gather(attention(query, key, value, None, scale, rate))

        return self.stack(self.model, packing.tokens, packing.positions, attend, call)

    def _states(self, prompts: Prompts, texts: Sequence[WeightedSequence]) -> tuple[Tensor, list[list[int]]]:
        rows = [[*prompts[text.owner], *text.ids[:-1]] for text in texts]
        packing = Packing(rows, self.device, [0] * len(rows))
        return self.read(packing), [row[-len(text.ids) :] for row, text in zip(packing.places, texts, strict=True)]

    def decoder(self, prompts: Prompts, max_length: int) -> "CausalSteps":
        return CausalSteps(self, prompts, max_length)


class CausalSteps:
    def __init__(self, path: CausalPath, prompts: Prompts, max_length: int) -> None:
        self.path, self.project, self.seating = path, FewRows(), Seating(len(prompts), path.device)
        packing = Packing(prompts, path.device, [0] * len(prompts))
        kept: list[tuple[Tensor, Tensor]] = []
        self.first = path.read(packing, kept)[[row[-1] for row in packing.places]]
        self.tables = [TableCache(*pair, packing.padding_bias(), self.seating) for pair in kept]
        self.texts = [TextCache(max_length) for _ in kept]
        self.positions = packing.mask.sum(1)

    def step(self, tokens: Tensor | None) -> Tensor:
        model, states = self.path.model, self.first
        if tokens is not None:
            states = self.path.stack(model, tokens, self.positions, self._attend, self.project)
            self.positions = self.positions + 1
        return self.project(model.lm_head, states)

    def select(self, rows: Tensor) -> None:
        self.positions = self.positions[rows]
        self.seating.select(rows)
        for cache in self.texts:
            cache.select(rows)

    def _attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, _: float) -> Tensor:
        table, text, query = self.tables[layer], self.texts[layer], query * scale
        text.append(key, value)
        weights = torch.cat([table.scores(query), text.scores(query)], -1).softmax(-1)
        return (table.mix(weights[..., : -text.length]) + text.mix(weights[..., -text.length :])).flatten(1)
