"""The loss of one training step. Start reading at `PolicyGradientStep.loss`."""

import torch
from torch import Tensor, nn

from irltt.irl.loss import (
    leave_one_out,
    mixed_loss,
    over_greedy_baseline,
    policy_gradient_loss,
    sequence_weights,
    total_reward,
)
from irltt.packed.language import WeightedSequence
from irltt.policies.sampling import Sample
from irltt.rewards.collapse import CollapseWatch
from irltt.runtime.metrics_buffer import MetricsBuffer
from irltt.training.batches import Batch
from irltt.training.corpus import Corpus
from irltt.training.reward_learning.rounds import RewardLearning
from irltt.training.rollouts import Rollouts


class MaximumLikelihoodStep:
    """A step of the stage `mle`. Its loss is the cross-entropy of the references, averaged over their tokens."""

    def __init__(self, rollouts: Rollouts) -> None:
        self.corpus, self.autocast = rollouts.corpus, rollouts.autocast

    def loss(self, batch: Batch, step: int, wrapper: nn.Module) -> Tensor:
        references = _references(self.corpus, batch)
        with self.autocast():
            return self.corpus.policy.loss(self.corpus.tables(batch.indices), references, wrapper)


class PolicyGradientStep:
    """A step of the stages `rl` and `irl`, which moves the generator towards the samples with a higher reward."""

    def __init__(self, learning: RewardLearning, metrics: MetricsBuffer) -> None:
        self.learning, self.metrics = learning, metrics
        self.rollouts, self.args, self.corpus = learning.rollouts, learning.args, learning.rollouts.corpus
        self.warm_start = self.corpus.policy.frozen_copy() if self.args.kl_coef else None
        self.collapse = CollapseWatch()

    def loss(self, batch: Batch, step: int, wrapper: nn.Module) -> Tensor:
        """Sample, score, take advantages, and give 0.9 · policy gradient + 0.1 · cross-entropy (section 2.1)."""
        args = self.args
        samples = self.rollouts.sample(batch.indices, args.num_generations, "policy", step)  # D' ~ q(· | table)
        components = self.score(batch, samples)  # C(D'): recall, repetition, BLEU and so on
        advantages = self.advantages(batch, samples, components)  # R = φ · C (eq. 1), less a baseline
        lengths = torch.tensor([len(sample.ids) for sample in samples]) if args.length_normalization else None

        def loss_of(nll: Tensor) -> Tensor:
            sample_nll, reference_nll = nll[: len(samples)], nll[len(samples) :]
            per_sample = batch.table_weight / args.num_generations
            policy_gradient = policy_gradient_loss(sample_nll, advantages, lengths) * per_sample
            cross_entropy = reference_nll.sum() * batch.token_weight
            return mixed_loss(policy_gradient, cross_entropy, args.pg_coef, args.ce_coef)  # 0.9 and 0.1 by default

        # That loss is a weighted sum over the texts. The policy computes the same sum from the weights, in one pass
        # that encodes each table once. (The pointer-generator adds its coverage penalty to a reference's `nll`.)
        sequences = self._sequences(samples) + _references(self.corpus, batch)
        for sequence, weight in zip(sequences, sequence_weights(loss_of, len(sequences)), strict=True):
            sequence.weight = weight
        with self.rollouts.autocast():
            return self.corpus.policy.loss(self.corpus.tables(batch.indices), sequences, wrapper)

    def score(self, batch: Batch, samples: list[Sample]) -> Tensor:
        """Each reward's score for each sample, as (tables, samples, rewards)."""
        texts = self.corpus.completions(batch.indices, samples)
        wanted = self.learning.subsampler.in_epoch([batch.indices[sample.owner] for sample in samples], batch.epoch)
        components = self.rollouts.rewards.scaled(self.rollouts.raw_components(texts, wanted))
        if not batch.is_filler:
            self.metrics.add("reward", total_reward(components, self._weights).tolist())
            self.metrics.add("completions/mean_length", [len(sample.ids) for sample in samples])
            self.metrics.add("completions/clipped_ratio", [self.corpus.policy.is_cut_off(s.ids) for s in samples])
            self.metrics.add_texts(texts, dict(zip(self.rollouts.rewards.names, components.T.tolist(), strict=True)))
            self.collapse.add(texts, components, self.learning.weights.values)
        return components.unflatten(0, (len(batch.items), -1))

    def advantages(self, batch: Batch, samples: list[Sample], components: Tensor) -> Tensor:
        """How much better each sample is than its baseline, less the KL penalty if there is one."""
        if self.args.advantage == "greedy_baseline":
            advantages = over_greedy_baseline(components, self.learning.baselines.greedy(batch.indices), self._weights)
        else:
            advantages = leave_one_out(components, self._weights)
        if self.learning.is_conditional:  # so that a reward's scale and offset do not even change the last bits
            advantages = advantages.round(decimals=5)
        return advantages.flatten() - self.args.kl_coef * self._divergences(batch, samples)

    @property
    def _weights(self) -> Tensor:
        """The reward weights. A reward that is scored for only a share of the tables counts for more where it is."""
        return self.learning.weights.values / self.learning.weights.shares

    def _sequences(self, samples: list[Sample]) -> list[WeightedSequence]:
        return [WeightedSequence(sample.owner, sample.ids, self.args.temperature) for sample in samples]

    def _divergences(self, batch: Batch, samples: list[Sample]) -> Tensor | float:
        """Each sample's log q - log q_start, less a baseline. As an advantage, this gives the KL's exact gradient."""
        if self.warm_start is None:
            return 0.0
        with self.rollouts.autocast():
            start = self.warm_start.log_probs(self.corpus.tables(batch.indices), self._sequences(samples))
        ratios = torch.tensor([sample.log_prob for sample in samples], dtype=torch.float64) - start.cpu()
        if not batch.is_filler:
            self.metrics.add("kl", ratios.tolist())
        if self.args.num_generations == 1:
            return ratios
        return leave_one_out(ratios.view(len(batch.items), -1, 1), ratios.new_ones(1)).flatten()


def _references(corpus: Corpus, batch: Batch) -> list[WeightedSequence]:
    """The batch's references, weighted so that their sum is the mean over the step's tokens."""
    return [
        WeightedSequence(row, corpus.targets[index][reference], weight=batch.token_weight, penalized=True)
        for row, (index, reference) in enumerate(batch.items)
        if reference is not None
    ]
