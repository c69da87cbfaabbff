"""Examples as a policy sees them: tokenised once, and checked against its limits."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor
from tqdm.auto import tqdm

from irltt.errors import located
from irltt.policies.base import Policy
from irltt.policies.chat_decoding import ample_length
from irltt.policies.describing import check_room, warn_of_unknown_characters
from irltt.policies.sampling import Sample
from irltt.rewards.reward_set import Completion, RewardSet
from irltt.tables.example import Example, Table
from irltt.tables.prompts import prompt_of

logger = logging.getLogger(__name__)

_LONGEST_DEFAULT, _LONGEST_WITH_REASONING = 512, 4096  # a cut would take the answer, which comes last
_LENGTH_WITHOUT_REFERENCES = 128


class Corpus:
    """A data set whose references have been tokenised for one policy. Training refers to its examples by index.

    Any reasoning is in the `targets`, and not in the references of the `examples`, with which texts are compared.
    """

    def __init__(self, examples: Sequence[Example], policy: Policy) -> None:
        self.policy, self._given = policy, list(examples)
        self.examples = [_with_answers_alone(example, policy) for example in examples]
        self.input_lengths: list[int] = []
        self.targets: list[list[list[int]]] = []  # for each example, the ids of each reference
        for example in tqdm(examples, desc="Tokenising", unit="table", leave=False, delay=2):
            self.input_lengths.append(policy.input_length(example.table))
            with located(f"table {example.id!r}"):
                self.targets.append([policy.target(example.table, text) for text in example.references])

    def __len__(self) -> int:
        return len(self.examples)

    @cached_property
    def referenced(self) -> list[int]:
        return [index for index, example in enumerate(self.examples) if example.references]

    @cached_property
    def undescribed(self) -> list[int]:
        return [index for index, example in enumerate(self.examples) if not example.references]

    def suitable_length(self, room: int | None) -> int:
        """A limit for texts that leaves the references whole, where the model has `room` for that."""
        longest = max((len(ids) for targets in self.targets for ids in targets), default=0)
        if not longest:
            usual = ample_length(self.policy) if self.policy.thinks else _LENGTH_WITHOUT_REFERENCES
            return self.policy.model.generation_config.max_new_tokens or usual
        most = max(_LONGEST_DEFAULT, min(_LONGEST_WITH_REASONING, room or math.inf) if self.policy.thinks else 0)
        longest = min(longest, int(most))
        return max(longest, int(min(math.ceil(1.25 * longest), room or math.inf, most)))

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
        text, prompt = self.policy.decode(example.table, ids), prompt_of(example.table)
        as_in_trl = (prompt, self.policy.completion(example.table, ids)) if prompt else None
        return Completion(example, text, ids, self.policy.prompt(example.table), example.references, as_in_trl)

    def written(self, index: int, text: str) -> Completion:
        """A text that is no sample, in the form of one. It has no references."""
        table = self.examples[index].table
        own = replace(self.completion(index, self.policy.target(table, text)), references=[])
        return own if prompt_of(table) else replace(own, text=self.policy.without_reasoning(table, text))

    def self_scored(self, indices: Sequence[int], rewards: RewardSet) -> Tensor:
        """Where a reward would score a table's only reference against itself, as (tables, rewards)."""
        has_one_reference = torch.tensor([len(self.targets[index]) < 2 for index in indices])
        return has_one_reference[:, None] & torch.tensor([name in rewards.needing_references for name in rewards.names])

    def expert(self, index: int, reference: int) -> Completion:
        """A reference as a text to be scored. It is compared with the table's other references, or else with itself."""
        example = self.examples[index]
        others = list(example.references)
        text = others.pop(reference)
        if prompt_of(example.table):  # it is read from its tokens as a sample is, but is never cut
            own = self.completion(index, self.policy.target(example.table, self._given[index].references[reference]))
            return replace(own, references=others or [own.text])
        ids, prompt = self.targets[index][reference], self.policy.prompt(example.table)
        return Completion(example, text, ids, prompt, others or [text])


def _with_answers_alone(example: Example, policy: Policy) -> Example:
    answers = [policy.without_reasoning(example.table, text) for text in example.references]
    return example if answers == example.references else replace(example, references=answers)
