"""Learn the weights of a sum of rules from a few gold outputs, by the update of `irltt.irl`."""

from collections.abc import Sequence

import numpy as np
import torch

from irltt.irl.gradient import compare
from irltt.structured.rules import Rules
from irltt.structured.search import Moves, Reward

_SAMPLES = 64  # at least, over all examples
_MOVES_AN_UPDATE = 40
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
    """A rule gains weight while samples break it more often than the gold outputs do, and loses it if less.

    The samples are drawn by exp(reward / temperature), in chains that start at the gold outputs.

    The gradient is eq. 3's. The step is on a weight's logarithm and in parts of the two counts, since guessed weights
    and counts both span orders of magnitude. One further count shrinks the step of a rule that is seldom broken.
    """
    count, weights = rules.counter(texts, fields), rules.weights
    rows = np.repeat(np.arange(len(gold)), -(-_SAMPLES // len(gold)))
    expert, samples, history = torch.from_numpy(-count(rows, gold[rows])), gold[rows], []
    for _ in range(updates):
        samples = np.where(moves.rng.random((len(rows), 1)) < _RESTARTS, gold[rows], samples)
        samples = _wander(rules.reward(texts, fields, weights / temperature), rows, samples, moves)
        # The samples are drawn by the reward itself, so their importance weights are equal.
        sides = compare(expert, torch.from_numpy(-count(rows, samples)), torch.zeros(len(rows), dtype=torch.float64))
        relative = sides.gradient / (sides.expert.abs() + sides.policy.abs() + 1 / len(gold))
        history.append(weights := weights * np.exp(_STEP * np.sign(weights) * relative.numpy()))
    return np.mean(history[len(history) // 2 :], axis=0)


def _wander(reward: Reward, rows: np.ndarray, samples: np.ndarray, moves: Moves) -> np.ndarray:
    """Metropolis steps. They are exact for moves of one variable; those of a span cannot always be undone."""
    rewards = reward(rows, samples)
    for _ in range(_MOVES_AN_UPDATE):
        tried = moves(rows, samples)
        earned = reward(rows, tried)
        kept = rewards - earned < moves.rng.exponential(size=len(rows))
        samples, rewards = np.where(kept[:, None], tried, samples), np.where(kept, earned, rewards)
    return samples
