"""`reward_shares`: score costly components for only some of the tables."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from irltt.errors import InputError
from irltt.rewards.specs import by_reward
from irltt.runtime.randomness import stream
from irltt.training.config import IRLConfig
from irltt.training.corpus import Corpus


def shares_of(args: IRLConfig, names: Sequence[str]) -> Tensor:
    shares = by_reward("reward_shares", args.reward_shares or {}, names, 1.0)
    if not ((shares > 0) & (shares <= 1)).all():
        raise InputError(f"reward_shares must be above 0 and at most 1, got {args.reward_shares}")
    return shares


class RewardSubsampler:
    """Chooses the tables on which each reward is scored. Its methods give a mask of shape (tables, rewards).

    Each table draws one number between 0 and 1, and a reward is scored where that number is below its share. So
    rewards with the same share judge the same texts.
    """

    def __init__(self, shares: Tensor, corpus: Corpus, seed: int) -> None:
        self.shares, self.size, self.seed = shares, len(corpus), seed
        self._numbers: dict[int, list[float]] = {}
        pool = corpus.referenced or list(range(len(corpus)))
        self.order: list[int] = stream(seed, "scaling").permutation(pool).tolist()
        self._ranks = {index: rank / len(pool) for rank, index in enumerate(self.order)}

    def in_epoch(self, indices: Sequence[int], epoch: int) -> Tensor:
        """The mask for training steps. It is drawn anew for each epoch, and every epoch scores equally many tables."""
        if epoch not in self._numbers:
            rng = stream(self.seed, "economy", epoch)
            self._numbers = {epoch: ((rng.permutation(self.size) + rng.random()) / self.size).tolist()}
        return self._below([self._numbers[epoch][index] for index in indices])

    def in_panel(self, indices: Sequence[int]) -> Tensor:
        """The mask for weight updates and eq. 9. It always picks the same tables, so an expert is scored once."""
        return self._below([self._ranks.get(index, math.nextafter(1, 0)) for index in indices])

    def first_of(self, indices: list[int], count: int) -> list[int]:
        """Take the first `count` tables. If none of them is scored by every reward, swap the last for one that is."""
        first = int(self.in_panel(indices).all(1).int().argmax())
        return indices[:count] if first < count else [*indices[: count - 1], indices[first]]

    def _below(self, numbers: list[float]) -> Tensor:
        return torch.tensor(numbers, dtype=torch.float64)[:, None] < self.shares
