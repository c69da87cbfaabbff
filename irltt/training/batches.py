"""Cut the training data into batches of like length, and share each step among processes and accumulation steps."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

from more_itertools import chunked

from irltt.runtime.randomness import stream
from irltt.training.config import IRLConfig
from irltt.training.corpus import Corpus

Item = tuple[int, int | None]  # an example, and which of its references the cross-entropy reads

_BATCHES_SORTED_TOGETHER = 8


@dataclass
class TableBatch:
    """The examples that one process handles in one forward and backward pass.

    A sum over its tables times `table_weight` is its share of the whole step's mean, and likewise a sum over its
    references' tokens times `token_weight`. So the loss does not depend on how a step is shared out.
    """

    items: list[Item]
    epoch: int
    table_weight: float
    token_weight: float

    @property
    def indices(self) -> list[int]:
        return [index for index, _ in self.items]

    @property
    def is_filler(self) -> bool:
        """Whether it only keeps an idle process in step with the others, and counts for nothing."""
        return not self.table_weight


class Batches:
    """The trainer's data loader.

    An epoch of `mle` has every reference once. An epoch of `rl` or `irl` has every table once, and a table's references
    take turns from epoch to epoch.
    """

    def __init__(self, corpus: Corpus, args: IRLConfig) -> None:
        self.corpus, self.args = corpus, args
        self.parts = args.gradient_accumulation_steps * args.world_size
        self.step_size = args.per_device_train_batch_size * self.parts
        self.skipped = 0  # batches that ran before a resume, in a copy that serves that one epoch
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch
        counts = [len(targets) for targets in self.corpus.targets]
        if self.args.stage == "mle":
            self.dataset: list[Item] = [(index, k) for index, count in enumerate(counts) for k in range(count)]
        else:
            self.dataset = [(index, epoch % count if count else None) for index, count in enumerate(counts)]

    def after(self, skipped: int) -> "Batches":
        rest = copy.copy(self)
        rest.skipped = skipped
        return rest

    @property
    def steps(self) -> int:
        whole, rest = divmod(len(self.dataset), self.step_size)
        return max(1, whole + bool(rest and not self.args.dataloader_drop_last))

    def __len__(self) -> int:
        return self.steps * self.args.gradient_accumulation_steps

    def __iter__(self) -> Iterator[dict[str, TableBatch]]:
        batches = [batch for step in self._steps() for batch in self._split(step)]
        return ({"batch": batch} for batch in batches[self.skipped :])

    def _steps(self) -> list[list[Item]]:
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        rng = stream(seed, "order", self.epoch)
        items = [self.dataset[index] for index in rng.permutation(len(self.dataset))][: self.steps * self.step_size]
        pool = self.step_size * _BATCHES_SORTED_TOGETHER
        items = [item for part in chunked(items, pool) for item in sorted(part, key=self.length)]
        return [items[step * self.step_size :][: self.step_size] for step in rng.permutation(self.steps)]

    def length(self, item: Item) -> int:
        return self.corpus.input_lengths[item[0]] + len(self._target(item))

    def _target(self, item: Item) -> list[int]:
        index, reference = item
        return [] if reference is None else self.corpus.targets[index][reference]

    def _split(self, step: list[Item]) -> Iterator[TableBatch]:
        # Trainer averages over accumulation steps and DDP over processes, hence the factor `parts`.
        tokens = sum(self.corpus.policy.target_size(self._target(item)) for item in step)
        weights = (self.parts / len(step), self.parts / max(tokens, 1))
        for part in range(self.args.process_index, self.parts, self.args.world_size):
            items = step[part * len(step) // self.parts : (part + 1) * len(step) // self.parts]
            # A process with nothing to do must still take part in the backward pass.
            yield TableBatch(items, self.epoch, *weights) if items else TableBatch(step[:1], self.epoch, 0.0, 0.0)
