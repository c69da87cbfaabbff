"""The loss of one training step. Start reading at `PolicyGradientStep.loss`."""

from functools import cached_property
from statistics import fmean

import torch
from torch import Tensor, nn

from irltt.irl.collapse import CollapseWatch
from irltt.irl.maths.loss import (
    best_sample,
    leave_one_out,
    over_greedy_baseline,
    policy_gradient_weights,
    total_reward,
    within_one_spread,
)
from irltt.packed.language import WeightedSequence
from irltt.policies.sampling import Sample
from irltt.runtime.metrics_buffer import MetricsBuffer
from irltt.training.batches import TableBatch
from irltt.training.corpus import Corpus
from irltt.training.rollouts import Rollouts
from irltt.training.rounds import RewardLearning

_SPREADS = 3.0


class MaximumLikelihoodStep:
    """A step of the stage `mle`. Its loss is the cross-entropy of the references, averaged over their tokens."""

    def __init__(self, rollouts: Rollouts) -> None:
        self.corpus, self.autocast = rollouts.corpus, rollouts.autocast

    def loss(self, batch: TableBatch, step: int, wrapper: nn.Module) -> Tensor:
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

    def loss(self, batch: TableBatch, step: int, wrapper: nn.Module) -> Tensor:
        """Sample, score, take advantages, and give 0.9 · policy gradient + 0.1 · cross-entropy (section 2.1)."""
        args = self.args
        samples = self.rollouts.sample(batch.indices, args.num_generations, "policy", step)  # D' ~ q(· | table)
        components = self.score(batch, samples)  # C(D'): recall, repetition, BLEU and so on
        advantages = self.advantages(batch, samples, components)  # R = φ · C (eq. 1), less a baseline
        lengths = torch.tensor([len(sample.ids) for sample in samples]) if args.length_normalization else None

        # Both terms are weighted sums of the texts' negative log-likelihoods. Told the weights, the policy skips the
        # texts that weigh nothing, and encodes each table once. (The pointer-generator adds its coverage penalty.)
        sequences, references = self._sequences(samples), _references(self.corpus, batch, args.ce_coef)
        per_sample = args.pg_coef * (batch.table_weight / args.num_generations)
        for sequence, weight in zip(sequences, policy_gradient_weights(advantages, lengths).tolist(), strict=True):
            sequence.weight = per_sample * weight
        with self.rollouts.autocast():
            return self.corpus.policy.loss(self.corpus.tables(batch.indices), sequences + references, wrapper)

    def score(self, batch: TableBatch, samples: list[Sample]) -> Tensor:
        """Each reward's score for each sample, as (tables, samples, rewards)."""
        texts = self.corpus.completions(batch.indices, samples)
        wanted = self.learning.subsampler.in_epoch([batch.indices[sample.owner] for sample in samples], batch.epoch)
        components = self.rollouts.rewards.scaled(self.rollouts.raw_components(texts, wanted))
        by_table = components.unflatten(0, (len(batch.items), -1))
        if not batch.is_filler:
            self.metrics.add(
                "reward", total_reward(self.learning.reward.parts(by_table), self._boosts).flatten().tolist()
            )
            self.metrics.add("completions/mean_length", [len(sample.ids) for sample in samples])
            self.metrics.add("completions/clipped_ratio", [self.corpus.policy.is_cut_off(s.ids) for s in samples])
            self.metrics.add_texts(texts, dict(zip(self.rollouts.rewards.names, components.T.tolist(), strict=True)))
            self.collapse.add(texts, components, self.learning.reward.values)
        return by_table

    def advantages(self, batch: TableBatch, samples: list[Sample], components: Tensor) -> Tensor:
        """How much better each sample is than its baseline, less the KL penalty if there is one."""
        reward = self.learning.reward
        if self.args.advantage == "best_sample":
            log_probs = components.new_tensor([sample.log_prob for sample in samples]).view(components.shape[:2])
            chosen = best_sample(reward.parts(components), self._boosts, log_probs).flatten()
            return chosen * (self.args.reward_scale or 1 / self._usual_length)
        if self.args.advantage == "greedy_baseline":
            baselines = reward.parts(self.learning.baselines.greedy(batch.indices))
            advantages = over_greedy_baseline(reward.parts(components), baselines, self._boosts)
        else:
            advantages = leave_one_out(reward.parts(components), self._boosts)
        if reward.is_standardized and self.args.reward_scale is None:
            advantages = within_one_spread(advantages)
        if reward.is_standardized:  # so that a reward's scale and offset do not even change the last bits
            advantages = advantages.round(decimals=5)
        return self._scale * (advantages.flatten() - self.args.kl_coef * self._divergences(batch, samples))

    @property
    def _scale(self) -> float:
        """The cross-entropy is a mean over tokens. A standardised reward's policy gradient becomes one too."""
        args = self.args
        if args.reward_scale is not None or args.length_normalization or not self.learning.reward.is_standardized:
            return args.reward_scale or 1.0
        return _SPREADS / self._usual_length

    @cached_property
    def _usual_length(self) -> float:
        lengths = [len(ids) for targets in self.corpus.targets for ids in targets]
        return fmean(lengths or [(self.args.max_completion_length or 1) / 2])

    @property
    def _boosts(self) -> Tensor:
        """A reward that is scored for only a share of the tables counts for more where it is."""
        return 1 / self.learning.shares

    def _sequences(self, samples: list[Sample]) -> list[WeightedSequence]:
        return [WeightedSequence(sample.owner, sample.ids, self.args.temperature) for sample in samples]

    def _divergences(self, batch: TableBatch, samples: list[Sample]) -> Tensor | float:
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


def _references(corpus: Corpus, batch: TableBatch, coefficient: float = 1.0) -> list[WeightedSequence]:
    """The batch's references, weighted so that their sum is the mean over the step's tokens."""
    return [
        WeightedSequence(row, corpus.targets[index][reference], weight=coefficient * batch.token_weight, penalized=True)
        for row, (index, reference) in enumerate(batch.items)
        if reference is not None
    ]
