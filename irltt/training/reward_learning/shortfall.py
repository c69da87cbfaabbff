"""The reward-update step of `weight_learner="shortfall"`, which judges the texts that users will get."""

import torch

from irltt.irl.gradient import Comparison
from irltt.irl.shortfall import against_the_best
from irltt.training.reward_learning.rounds import RewardLearner
from irltt.training.rollouts import matrix


class ShortfallLearner(RewardLearner):
    def _measure(self, time: int) -> tuple[Comparison, dict[str, float]]:
        rewards, (indices, expert) = self.rollouts.rewards, self._experts(time)
        # Scored against itself, a table's only reference would set a goal that no policy can reach.
        alone = torch.tensor([len(self.rollouts.corpus.targets[index]) < 2 for index in indices])
        by_reference = torch.tensor([name in rewards.needing_references for name in rewards.names])
        expert = expert.masked_fill(alone[:, None] & by_reference, torch.nan)
        drawn = self.rollouts.each_table(lambda batch: self._draw(batch, time), indices, "Updating the weights")
        own = rewards.scaled(matrix(drawn).unflatten(1, (-1, len(rewards.names))))
        return against_the_best(own[:, 0], torch.cat([own[:, 1:], expert[:, None]], 1)), {
            "irl/num_samples": len(indices)
        }

    def _draw(self, indices: list[int], time: int) -> list[list[float]]:
        """For each table, the raw components of its decoded text and then of its samples, in one row."""
        rollouts, count = self.rollouts, self.args.num_generations
        samples = rollouts.sample(indices, count, "weights", time)
        texts = []
        for row, decoded in enumerate(rollouts.decode(indices)):
            texts += [
                decoded,
                *(rollouts.corpus.completion(indices[row], s.ids) for s in samples[row * count :][:count]),
            ]
        wanted = self.economy.in_panel(indices).repeat_interleave(count + 1, 0)
        return rollouts.raw_components(texts, wanted).view(len(indices), -1).tolist()
