"""Search locally and at random for outputs with a higher reward (eq. 1), for a whole batch at a time.

Shapes: B examples, N outputs, V variables in an output, and K values that a variable can take.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# `reward(rows, outputs)` scores N outputs (N, V) and returns N rewards. `rows[n]` is the position in the batch of the
# example that `outputs[n]` belongs to, so one call can score several outputs for the same example.
Reward = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass
class Moves:
    """Makes one random change to each output. Variables beyond an example's size are padding, and never change."""

    sizes: np.ndarray  # (B,): how many variables each example has
    values: int  # how many values a variable can take
    rng: np.random.Generator
    span: int = 1  # up to this many neighbouring variables get the new value
    odds: np.ndarray | None = None  # (B, V, K): the odds of drawing each new value; by default all are equal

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
class SearchResult:
    """What the search found for each example, and what that cost."""

    outputs: np.ndarray  # the best output seen for each example
    gains: np.ndarray  # its reward minus the reward of the starting output
    calls: np.ndarray  # how many reward calls each example used


def search(
    reward: Reward,
    start: np.ndarray,
    rewards: np.ndarray,
    moves: Moves,
    margin: float,
    budgets: int | np.ndarray,
    cross_ties: bool = False,
) -> SearchResult:
    """Hill-climb from the outputs `start`, whose rewards are `rewards`.

    A move is kept if it raises the reward or, with `cross_ties`, leaves it unchanged. An example's search ends when
    it has gained more than `margin`, or has used its budget of reward calls.
    """
    outputs, best, calls = start.copy(), rewards.copy(), np.zeros(len(start), dtype=int)
    while len(rows := np.flatnonzero((best - rewards <= margin) & (calls < budgets))):
        tried = moves(rows, outputs[rows])
        earned = reward(rows, tried)
        kept = earned >= best[rows] if cross_ties else earned > best[rows]
        outputs[rows[kept]], best[rows[kept]] = tried[kept], earned[kept]
        calls[rows] += 1
    return SearchResult(outputs, best - rewards, calls)
