"""Iterative beam search trains no model. It optimises the reward itself for each example at test time."""

import argparse

import numpy as np
from comparing import Bench, Predict

from irltt.structured.search import Moves, Reward
from irltt.structured.task import Batch

_BEAMS, _PATIENCE, _RESTARTS = 3, 10, 10


def iterative_beam_search(bench: Bench, args: argparse.Namespace) -> Predict:
    """Return a predictor that searches with the same moves as the recipe's own search."""
    values = len(getattr(bench.config, "fields", None) or bench.config.tokens)
    span = bench.recipe.base.stages[-1].settings.get("search_span", 1)

    def predict(batch: Batch) -> np.ndarray:
        moves, reward = (
            Moves(batch.sizes, values, np.random.default_rng(args.seed), span),
            bench.task.reward(batch, bench.config),
        )
        outputs, rewards = map(np.stack, zip(*(_climb(reward, moves) for _ in range(_RESTARTS)), strict=True))
        return outputs[rewards.argmax(0), np.arange(len(batch.items))]

    return predict


def _climb(reward: Reward, moves: Moves) -> tuple[np.ndarray, np.ndarray]:
    """Search from random outputs until each example's best rewards have not changed for `_PATIENCE` rounds."""
    count, width = len(moves.sizes), moves.sizes.max()
    beams = moves.rng.integers(moves.values, size=(count, _BEAMS, width))
    rewards = reward(np.arange(count).repeat(_BEAMS), beams.reshape(-1, width)).reshape(count, _BEAMS)
    stood, neighbours = np.zeros(count, dtype=int), max(8, moves.values // 16)
    while len(rows := np.flatnonzero(stood < _PATIENCE)):
        owners = rows.repeat(_BEAMS * neighbours)
        tried = moves(owners, beams[rows].reshape(-1, width).repeat(neighbours, 0))
        outputs = np.hstack([tried.reshape(len(rows), -1, width), beams[rows]])  # in a tie the new one wins
        earned = np.hstack([reward(owners, tried).reshape(len(rows), -1), rewards[rows]])
        best = np.argsort(-earned, 1, kind="stable")[:, :_BEAMS]
        stood[rows] = (stood[rows] + 1) * (np.take_along_axis(earned, best, 1) == rewards[rows]).all(1)
        beams[rows], rewards[rows] = (
            np.take_along_axis(outputs, best[..., None], 1),
            np.take_along_axis(earned, best, 1),
        )
    return beams[:, 0], rewards[:, 0]
