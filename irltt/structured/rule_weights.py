"""Learn the weights of a sum of rules from a few gold outputs, by the update of `irltt.irl`."""

from collections.abc import Sequence

import numpy as np
import torch

from irltt.irl.maths.gradient import compare
from irltt.structured.rules import Rules
from irltt.structured.search import Moves, Reward

_SAMPLES = 64  # the least number of chains, over all examples together
_MOVES_PER_UPDATE = 40
_RESTARTS = 0.5  # the share of the samples that go back to their gold output before an update
_STEP = 0.1


def learn_weights(
    rules: Rules,
    texts: Sequence[Sequence[str]],
    fields: Sequence[str],
    gold: np.ndarray,
    moves: Moves,
    updates: int,
    temperature: float,
) -> np.ndarray:
    """Return the rules' weights after `updates` updates, averaged over the second half of those.

    A rule gains weight if samples break it more often than the gold outputs do, and loses weight if they break it less
    often. Samples are drawn in proportion to exp(reward / temperature), by chains that start at the gold outputs.

    The gradient is that of the IRL update (eq. 3 of Ghosh et al.): the difference between the two mean counts. Weights
    and counts both span orders of magnitude, so the step is taken on a weight's logarithm, and is divided by the sum
    of the two counts. Adding one breach to that sum shrinks the step of a rule that is seldom broken.
    """
    count, weights = rules.counter(texts, fields), rules.weights
    rows = np.repeat(np.arange(len(gold)), -(-_SAMPLES // len(gold)))
    expert, samples, history = torch.from_numpy(-count(rows, gold[rows])), gold[rows], []
    for _ in range(updates):
        samples = np.where(moves.rng.random((len(rows), 1)) < _RESTARTS, gold[rows], samples)
        samples = _metropolis(rules.reward(texts, fields, weights / temperature), rows, samples, moves)
        # The samples are drawn by the reward itself, so their importance weights are equal.
        sides = compare(expert, torch.from_numpy(-count(rows, samples)), torch.zeros(len(rows), dtype=torch.float64))
        relative = sides.gradient / (sides.expert.abs() + sides.policy.abs() + 1 / len(gold))
        history.append(weights := weights * np.exp(_STEP * np.sign(weights) * relative.numpy()))
    return np.mean(history[len(history) // 2 :], axis=0)


def _metropolis(reward: Reward, rows: np.ndarray, samples: np.ndarray, moves: Moves) -> np.ndarray:
    """Advance each chain by Metropolis steps. They are exact only for a span of 1: longer moves are not symmetric."""
    rewards = reward(rows, samples)
    for _ in range(_MOVES_PER_UPDATE):
        tried = moves(rows, samples)
        earned = reward(rows, tried)
        kept = rewards - earned < moves.rng.exponential(size=len(rows))
        samples, rewards = np.where(kept[:, None], tried, samples), np.where(kept, earned, rewards)
    return samples
