"""Give a reward that has no known direction a best value, where a weight alone can only say "more" or "less".

    part of the total = weight · score - steepness · |score - best|

The score in the first term stops at `limit`, on the side that the weight favours.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Peaks(NamedTuple):
    """Each field has a number for each reward. With a steepness of 0 and a limit of NaN, a reward is linear."""

    best: Tensor
    steepness: Tensor
    limit: Tensor

    @classmethod
    def of(cls, rewards: Sequence[Mapping[str, float]]) -> "Peaks":
        """Each reward has a dict of these fields, which is empty if the reward is linear."""
        linear = {"best": 0.0, "steepness": 0.0, "limit": torch.nan}
        return cls(*(torch.tensor([own.get(*pair) for own in rewards], dtype=torch.float64) for pair in linear.items()))

    def tops(self, weights: Tensor) -> Tensor:
        """The best value of each reward whose part falls on both sides of it, and NaN for the others."""
        beyond = weights * self.best >= weights * self.limit  # there the weight adds nothing
        return self.best.where((self.steepness > weights.abs()) | (beyond & (self.steepness > 0)), torch.nan)

    def parts(self, scores: Tensor, weights: Tensor) -> Tensor:
        """Each reward's part of each text's total. A missing score stays missing.

        >>> peaks = Peaks(*torch.tensor([[2.0, 0.0], [1.0, 0.0], [torch.nan, 3.0]]))
        >>> peaks.parts(torch.tensor([[1.0, 1.0], [2.0, 3.0], [4.0, 9.0]]), torch.tensor([0.0, 2.0])).tolist()
        [[-1.0, 2.0], [0.0, 6.0], [-2.0, 6.0]]
        """
        linear = (weights * scores).clamp(max=(weights * self.limit).nan_to_num(torch.inf))
        return linear - self.steepness * (scores - self.best).abs()


def with_bends(scores: Tensor, best: Tensor) -> Tensor:
    """Put the features of the steepnesses after the scores. One is 0 unless scores lie on both sides of its best."""
    every = scores.flatten(0, -2)
    is_inside = (every < best).any(0) & (every > best).any(0)
    return torch.cat([scores, (-(scores - best).abs()).where(is_inside, 0.0)], -1)
