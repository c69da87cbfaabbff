"""Randomised local search for outputs with a higher reward (eq. 1), for a batch at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# From rows of the batch (N,), in which one may come several times, and an output for each (N, V), to rewards (N,).
Reward = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass
class Moves:
    """Random changes of outputs. Beyond an example's size the variables are padding, and stay as they are."""

    sizes: np.ndarray  # (B,)
    values: int
    rng: np.random.Generator
    span: int = 1  # up to this many neighbouring variables get the new value
    odds: np.ndarray | None = None  # (B, V, K), of the new values; by default they are equal

    def __call__(self, rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        sizes, each, changed = self.sizes[rows], np.arange(len(rows)), outputs.copy()
        where, what, length = self.rng.random((3, len(rows)))
        first = (where * sizes).astype(int)
        new = self._other_values(rows, first, outputs[each, first], what)
        last = np.minimum(first + (length * self.span).astype(int), sizes - 1)
        changed[each, np.minimum(first + np.arange(self.span)[:, None], last)] = new
        return changed

    def _other_values(self, rows: np.ndarray, places: np.ndarray, old: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        if self.odds is None:
            return (old + 1 + (uniforms * (self.values - 1)).astype(int)) % self.values
        odds = self.odds[rows, places]
        odds[np.arange(len(rows)), old] = 0
        totals = odds.cumsum(1)
        return (totals > uniforms[:, None] * totals[:, -1:]).argmax(1)


@dataclass
class Found:
    outputs: np.ndarray  # the best that was seen
    gains: np.ndarray  # its reward less the start's
    calls: np.ndarray  # of the reward


def search(
    reward: Reward,
    start: np.ndarray,
    rewards: np.ndarray,
    moves: Moves,
    margin: float,
    budgets: int | np.ndarray,
    cross_ties: bool = False,
) -> Found:
    """Keep each gain and undo each loss, until an example gains more than the margin or has spent its budget."""
    outputs, best, calls = start.copy(), rewards.copy(), np.zeros(len(start), dtype=int)
    while len(rows := np.flatnonzero((best - rewards <= margin) & (calls < budgets))):
        tried = moves(rows, outputs[rows])
        earned = reward(rows, tried)
        kept = earned >= best[rows] if cross_ties else earned > best[rows]
        outputs[rows[kept]], best[rows[kept]] = tried[kept], earned[kept]
        calls[rows] += 1
    return Found(outputs, best - rewards, calls)
