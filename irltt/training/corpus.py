"""Examples as a policy sees them: tokenised once, and checked against its limits."""

import logging
import math
from collections.abc import Sequence

import torch
from torch import Tensor
from tqdm.auto import tqdm

from irltt.policies.base import Policy
from irltt.policies.describing import check_room, warn_of_unknown_characters
from irltt.policies.sampling import Sample
from irltt.rewards.reward_set import Completion, RewardSet
from irltt.tables.example import Example, Table

logger = logging.getLogger(__name__)

_LONGEST_DEFAULT = 512
_LENGTH_WITHOUT_REFERENCES = 128


class Corpus:
    """A data set whose references have been tokenised for one policy. Training refers to its examples by index."""

    def __init__(self, examples: Sequence[Example], policy: Policy) -> None:
        self.examples, self.policy = list(examples), policy
        self.input_lengths: list[int] = []
        self.targets: list[list[list[int]]] = []  # for each example, the ids of each reference
        for example in tqdm(examples, desc="Tokenising", unit="table", leave=False, delay=2):
            self.input_lengths.append(policy.input_length(example.table))
            self.targets.append([policy.target(example.table, text) for text in example.references])

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def referenced(self) -> list[int]:
        return [index for index, example in enumerate(self.examples) if example.references]

    def suitable_length(self, room: int | None) -> int:
        """A limit for texts that leaves the references whole, where the model has `room` for that."""
        longest = max((len(ids) for targets in self.targets for ids in targets), default=0)
        if not longest:
            return self.policy.model.generation_config.max_new_tokens or _LENGTH_WITHOUT_REFERENCES
        longest = min(longest, _LONGEST_DEFAULT)
        return max(longest, min(math.ceil(1.25 * longest), room or math.inf, _LONGEST_DEFAULT))  # type: ignore[return-value]

    def fit(self, max_length: int) -> None:
        """Refuse tables that leave no room for a text, and cut the references to `max_length`."""
        for example, length in zip(self.examples, self.input_lengths, strict=True):
            check_room(self.policy, example, length, max_length)
        warn_of_unknown_characters(self.policy, self.examples)
        if cut := sum(len(ids) > max_length for targets in self.targets for ids in targets):
            logger.warning(
                "%d reference(s) are longer than max_completion_length=%d; the cross-entropy sees only their start",
                cut,
                max_length,
            )
        self.targets = [[ids[:max_length] for ids in targets] for targets in self.targets]

    def tables(self, indices: Sequence[int]) -> list[Table]:
        return [self.examples[index].table for index in indices]

    def completions(self, indices: Sequence[int], samples: Sequence[Sample]) -> list[Completion]:
        """Decode samples that were drawn for the examples `indices`."""
        return [self.completion(indices[sample.owner], sample.ids) for sample in samples]

    def completion(self, index: int, ids: list[int]) -> Completion:
        example = self.examples[index]
        text = self.policy.decode(example.table, ids)
        return Completion(example, text, ids, self.policy.prompt(example.table), example.references)

    def self_scored(self, indices: Sequence[int], rewards: RewardSet) -> Tensor:
        """Where a reward would score a table's only reference against itself, as (tables, rewards)."""
        has_one_reference = torch.tensor([len(self.targets[index]) < 2 for index in indices])
        return has_one_reference[:, None] & torch.tensor([name in rewards.needing_references for name in rewards.names])

    def expert(self, index: int, reference: int) -> Completion:
        """A reference as a text to be scored. It is compared with the table's other references, or else with itself."""
        example = self.examples[index]
        others = list(example.references)
        text = others.pop(reference)
        ids, prompt = self.targets[index][reference], self.policy.prompt(example.table)
        return Completion(example, text, ids, prompt, others or [text])
