"""Test a learned reward, and the model that it trained, on tables that the weights were not learned from."""

from dataclasses import replace
from typing import Any

import torch
from more_itertools import chunked
from torch import Tensor

from irltt.irl.evidence import Evidence, check_targets
from irltt.irl.learner import matrix
from irltt.irl.reward import LearnedReward
from irltt.runtime.randomness import stream
from irltt.training.rollouts import Rollouts
from irltt.training.subsampling import RewardSubsampler

_MOST_TABLES, _TESTED_TABLES = 256, 128


class RankingTest:
    """Asks how often a reward ranks a held-out demonstration above the starting model's samples for its table.

    The samples are drawn once, before training. A model that has learned from the experts writes as they do, so its
    own samples could not show whether the reward knows the difference.
    """

    def __init__(self, rollouts: Rollouts, shares: Tensor, samples_per_table: int, raw: list[Any] | None) -> None:
        """`raw` is what a checkpoint kept: the scores as (tables, texts, rewards), with the expert first."""
        self.rollouts, self.count = rollouts, samples_per_table
        self.subsampler = RewardSubsampler(shares, rollouts.corpus, rollouts.args.seed)
        tables = self.subsampler.order[: min(_TESTED_TABLES, 2 * rollouts.args.num_weight_samples)]
        self.raw = raw or rollouts.each_table(self._score, tables, "Scoring the held-out demonstrations")

    def of(self, reward: LearnedReward) -> dict[str, float]:
        return reward.ranking_test(reward.rewards.scaled(matrix(self.raw)))

    def _score(self, indices: list[int]) -> list[Any]:
        rollouts, corpus, rewards = self.rollouts, self.rollouts.corpus, self.rollouts.rewards
        samples = corpus.completions(indices, rollouts.sample(indices, self.count, "held out", 0))
        texts = []
        for index, group in zip(indices, chunked(samples, self.count), strict=True):
            expert = corpus.expert(index, 0)
            texts += [expert, *(replace(item, references=expert.references) for item in group)]
        wanted = self.subsampler.in_panel(indices) & ~corpus.self_scored(indices, rewards)
        raw = rollouts.raw_components(texts, wanted.repeat_interleave(1 + self.count, 0))
        return raw.unflatten(0, (len(indices), -1)).tolist()


def targets_reached(rollouts: Rollouts, split: str) -> Evidence:
    """Decode some of the tables, and compare the rewards' means with `reward_targets`."""
    targets, names = rollouts.args.reward_targets or {}, rollouts.rewards.names
    tables = stream(rollouts.args.seed, "targets").permutation(len(rollouts.corpus))[:_MOST_TABLES].tolist()
    wanted = torch.tensor([name in targets for name in names])
    means = rollouts.decoded_scores(tables, lambda own: wanted.repeat(len(own), 1), "Checking the targets").nanmean(0)
    measured = {name: mean for name, mean in zip(names, means.tolist(), strict=True) if mean == mean}  # without NaN
    known = {name: target for name, target in targets.items() if name in measured}
    return check_targets(known, measured, f"{len(tables)} {split} tables")
