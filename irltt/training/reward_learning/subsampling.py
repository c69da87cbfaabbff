"""`reward_shares`: score costly components for only some of the tables."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from irltt.runtime.randomness import stream
from irltt.training.corpus import Corpus


class RewardSubsampler:
    """Its methods say which components are scored for which tables, as (tables, rewards).

    One number a table decides for all components, so that those with the same share judge the same texts.
    """

    def __init__(self, shares: Tensor, corpus: Corpus, seed: int) -> None:
        self.shares, self.size, self.seed = shares, len(corpus), seed
        self._numbers: dict[int, list[float]] = {}
        pool = corpus.referenced or list(range(len(corpus)))
        self.order: list[int] = stream(seed, "scaling").permutation(pool).tolist()
        self._ranks = {index: rank / len(pool) for rank, index in enumerate(self.order)}

    def in_epoch(self, indices: Sequence[int], epoch: int) -> Tensor:
        """Drawn anew for each epoch. Every table has the same chance, and every epoch costs the same."""
        if epoch not in self._numbers:
            rng = stream(self.seed, "economy", epoch)
            self._numbers = {epoch: ((rng.permutation(self.size) + rng.random()) / self.size).tolist()}
        return self._below([self._numbers[epoch][index] for index in indices])

    def in_panel(self, indices: Sequence[int]) -> Tensor:
        """For scaling and weight updates: always the first tables of `order`, so that an expert is scored once."""
        return self._below([self._ranks.get(index, math.nextafter(1, 0)) for index in indices])

    def first_of(self, indices: list[int], count: int) -> list[int]:
        """The first `count`. If none of them is scored for every component, the last gives way to one that is."""
        first = int(self.in_panel(indices).all(1).int().argmax())
        return indices[:count] if first < count else [*indices[: count - 1], indices[first]]

    def filled(self, components: Tensor) -> Tensor:
        """With a component's mean where it was skipped: a text's total must not tell whether it was."""
        return torch.where(components.isnan() & (self.shares < 1), components.nanmean(0), components)

    def _below(self, numbers: list[float]) -> Tensor:
        return torch.tensor(numbers, dtype=torch.float64)[:, None] < self.shares
