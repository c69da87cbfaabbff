"""Have the policy write texts for the tables of a corpus, and have the rewards score them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

from torch import Tensor

from irltt.irl.learner import matrix
from irltt.packed.layers import packing_weights
from irltt.policies.sampling import Sample
from irltt.processes import shared_map
from irltt.rewards.reward_set import Completion, RewardSet
from irltt.runtime.randomness import uniforms
from irltt.training.config import IRLConfig
from irltt.training.corpus import Corpus

Result = TypeVar("Result")


@dataclass
class Rollouts:
    """Joins a corpus, its policy and the rewards, so that callers need only name the examples by index."""

    corpus: Corpus
    rewards: RewardSet
    args: IRLConfig
    autocast: Callable[[], AbstractContextManager[Any]]
    reward_context: Callable[[], dict[str, Any]]  # what rewards are passed beside the texts
    averaged_weights: Callable[[], AbstractContextManager[Any]]  # see `BaseTrainer.averaged_weights`

    def sample(self, indices: Sequence[int], samples: int, purpose: str, time: int) -> list[Sample]:
        """Draw `samples` texts for each table. They depend only on the seed, `purpose`, `time` and the table."""
        assert self.args.max_completion_length is not None
        numbers = uniforms(self.args.seed, purpose, time, indices, samples, self.args.max_completion_length)
        with self.autocast(), self.averaged_weights(), packing_weights():
            return self.corpus.policy.sample(self.corpus.tables(indices), numbers, self.args.temperature)

    def decode(self, indices: Sequence[int], **settings: Any) -> list[Completion]:
        """Write the text that a user would get for each table, by the saved decoding settings."""
        with self.autocast():
            generated = self.corpus.policy.generate(self.corpus.tables(indices), **settings)
        return [self.corpus.completion(index, ids) for index, ids in zip(indices, generated, strict=True)]

    def raw_components(self, completions: Sequence[Completion], wanted: Tensor | None = None) -> Tensor:
        """The unscaled scores, as (texts, rewards). Only those that the mask `wanted` names are computed."""
        return self.rewards.raw(completions, wanted, **self.reward_context())

    def decoded_scores(
        self, tables: Sequence[int], wanted: Callable[[list[int]], Tensor], label: str, **settings: Any
    ) -> Tensor:
        """Decode these tables, and give the scaled scores that `wanted` names for each batch, as (tables, rewards)."""

        def score(indices: list[int]) -> list[Any]:
            return self.raw_components(self.decode(indices, **settings), wanted(indices)).tolist()

        return self.rewards.scaled(matrix(self.each_table(score, tables, label)))

    def each_table(
        self, work: Callable[[list[int]], Sequence[Result]], indices: Sequence[int], label: str, batch_size: int = 0
    ) -> list[Result]:
        """Run `work` on `indices` in batches, shared among the processes, and give every process all the results."""
        return shared_map(
            work,
            indices,
            length=self.corpus.input_lengths.__getitem__,
            batch_size=batch_size or self.args.per_device_train_batch_size * self.args.num_generations,
            label=label,
            progress=not self.args.disable_tqdm,
        )
