"""The loss of one batch: `pg_coef * policy gradient + ce_coef * cross-entropy`, or the cross-entropy alone."""

import torch
from torch import Tensor, nn

from irltt.irl.advantages import leave_one_out, over_greedy_baseline, policy_gradient_weights
from irltt.irl.gradient import total_reward
from irltt.packed.language import WeightedSequence
from irltt.policies.base import Policy
from irltt.policies.sampling import Sample
from irltt.runtime.metrics_buffer import MetricsBuffer
from irltt.tables.example import Table
from irltt.training.batches import Batch
from irltt.training.corpus import Corpus
from irltt.training.reward_learning.rounds import RewardLearner
from irltt.training.rollouts import Rollouts


class MaximumLikelihood:
    def __init__(self, rollouts: Rollouts) -> None:
        self.corpus, self.autocast = rollouts.corpus, rollouts.autocast

    def __call__(self, batch: Batch, step: int, wrapper: nn.Module) -> Tensor:
        tables = [self.corpus.examples[index].table for index, _ in batch.items]
        with self.autocast():
            return self.corpus.policy.loss(tables, _references(self.corpus, batch, 1.0), wrapper)


def _references(corpus: Corpus, batch: Batch, coefficient: float) -> list[WeightedSequence]:
    return [
        WeightedSequence(row, corpus.targets[index][reference], weight=coefficient * batch.token_weight, penalized=True)
        for row, (index, reference) in enumerate(batch.items)
        if reference is not None
    ]


class PolicyGradient:
    def __init__(self, learner: RewardLearner, journal: MetricsBuffer) -> None:
        self.learner, self.journal = learner, journal
        self.rollouts, self.args, self.corpus = learner.rollouts, learner.args, learner.rollouts.corpus
        self.warm_start = self.corpus.policy.frozen_copy() if self.args.kl_coef else None

    def __call__(self, batch: Batch, step: int, wrapper: nn.Module) -> Tensor:
        args, corpus = self.args, self.corpus
        indices = [index for index, _ in batch.items]
        samples = self.rollouts.sample(indices, args.num_generations, "policy", step)
        tables = [corpus.examples[index].table for index in indices]
        advantages = self._advantages(indices, samples, batch.epoch, record=batch.table_weight > 0)
        if self.warm_start:
            advantages -= args.kl_coef * self._divergences(self.warm_start, tables, samples, batch.table_weight > 0)

        lengths = torch.tensor([len(sample.ids) for sample in samples]) if args.length_normalization else None
        weights = (
            policy_gradient_weights(advantages, lengths) * args.pg_coef * batch.table_weight / args.num_generations
        )
        texts = [
            WeightedSequence(s.owner, s.ids, args.temperature, w)
            for s, w in zip(samples, weights.tolist(), strict=True)
        ]
        # Samples and references go through the model together, so each table is encoded once for all of them.
        with self.rollouts.autocast():
            return corpus.policy.loss(tables, texts + _references(corpus, batch, args.ce_coef), wrapper)

    def _advantages(self, indices: list[int], samples: list[Sample], epoch: int, record: bool) -> Tensor:
        texts = [self.corpus.completion(indices[sample.owner], sample.ids) for sample in samples]
        economy = self.learner.economy
        wanted = economy.in_epoch(indices, epoch)[[sample.owner for sample in samples]]
        components = self.rollouts.rewards.scaled(self.rollouts.raw_components(texts, wanted))  # (samples, rewards)
        weights = self.learner.mix.weights / economy.shares  # what is scored less often counts for more when it is
        if record:
            end = self.corpus.policy.tokenizer.eos_token_id
            self.journal.add("reward", total_reward(components, weights).tolist())
            self.journal.add("completions/mean_length", [len(sample.ids) for sample in samples])
            self.journal.add("completions/clipped_ratio", [sample.ids[-1] != end for sample in samples])
            self.journal.add_texts(texts, dict(zip(self.learner.mix.names, components.T.tolist(), strict=True)))
        grouped = components.unflatten(0, (len(indices), -1))
        if self.args.advantage == "greedy_baseline":
            return over_greedy_baseline(grouped, self.learner.yardsticks.greedy(indices), weights).flatten()
        return leave_one_out(grouped, weights).flatten()

    def _divergences(self, warm_start: Policy, tables: list[Table], samples: list[Sample], record: bool) -> Tensor:
        """log q - log q_start of each sample, less its baseline. As an advantage, it gives the KL's exact gradient."""
        with self.rollouts.autocast():
            start = warm_start.log_probs(
                tables, [WeightedSequence(s.owner, s.ids, self.args.temperature) for s in samples]
            )
        ratios = torch.tensor([sample.log_prob for sample in samples], dtype=torch.float64) - start.cpu()
        if record:
            self.journal.add("kl", ratios.tolist())
        if self.args.num_generations == 1:
            return ratios
        return leave_one_out(ratios.view(len(tables), -1, 1), ratios.new_ones(1)).flatten()
