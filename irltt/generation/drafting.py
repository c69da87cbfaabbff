"""Have the model write candidate texts for tables."""

import functools
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from more_itertools import chunked

from irltt.faithfulness.checks import Check
from irltt.generation.engine import BATCHES_AT_ONCE, Engine
from irltt.generation.joining import opening_of
from irltt.policies.base import Policy
from irltt.policies.decoding import refusals
from irltt.policies.describing import by_length
from irltt.policies.prompts.stand_ins import StandIns
from irltt.policies.spelling import has_letter
from irltt.runtime.randomness import uniforms
from irltt.tables.example import Table
from irltt.tables.prompts import prompt_of

# A sample takes no token that is under this share of the likeliest one's probability. So it varies where the model
# knows several ways to go on, and is seldom garbled.
_MIN_P = 0.15


class Candidate(NamedTuple):
    """A candidate text. `ids` are its tokens, if the model wrote all of it."""

    text: str
    cut_off: bool = False
    ids: tuple[int, ...] = ()
    check: Check | None = None

    def checked(self, check: Check) -> "Candidate":
        return self._replace(check=check)


class Drafter:
    """Writes candidates in batches of like length. They depend on their table alone, so a rerun gives the same.

    Args:
        policy: The model.
        settings: Changes to its saved decoding settings, and `block_loops`.
        batch_size: The most tables in a batch.
        uses_stand_ins: Whether to hide the words that the tokenizer has no letters for.
        engine: What runs greedy and beam search, if not torch.
    """

    def __init__(
        self,
        policy: Policy,
        settings: dict[str, Any],
        batch_size: int,
        uses_stand_ins: bool,
        engine: Engine | None = None,
    ) -> None:
        self.policy, self.settings, self.batch_size, self.engine = policy, settings, batch_size, engine
        self.can_spell = functools.cache(functools.partial(has_letter, policy.tokenizer)) if uses_stand_ins else None
        self.together = 8 * batch_size * (BATCHES_AT_ONCE if engine else 1)  # tables, enough to sort by length

    def shown(self, table: Table) -> StandIns:
        """The table as the model gets it. A user's own prompt stays as it is."""
        return StandIns(table, None if prompt_of(table) else self.can_spell)

    def usual(self, tables: Sequence[Table], subject_first: bool = False) -> list[list[Candidate]]:
        """The one text of each table that the decoding settings give. `subject_first` makes it open with the name."""
        return self._search(tables, 1, self.settings, subject_first)

    def beams(self, tables: Sequence[Table], count: int, subject_first: bool = False) -> list[list[Candidate]]:
        wider = self.settings | {"num_beams": count, "num_return_sequences": count}
        return self._search(tables, count, wider, subject_first)

    def samples(self, tables: Sequence[Table], count: int, turn: int) -> list[list[Candidate]]:
        """Draw texts at random. Each `turn` draws others."""
        search = self.policy.search_for(self.settings)
        if (
            not search
            or search.logits_processor
            or search.no_repeat_ngram_size
            or self.policy.blocks_loops(self.settings)
        ):
            # A sample would ignore these settings, as it would `bad_words_ids`.
            return self.beams(tables, count * (turn + 1))

        def sample(batch: list[Table]) -> list[list[int]]:
            streams = [zlib.crc32(repr(table).encode()) for table in batch]
            numbers = uniforms(0, "candidates", turn, streams, count, search.max_new_tokens)
            return [each.ids for each in self.policy.sample(batch, numbers, min_p=_MIN_P)]

        return self._write(tables, count, sample, self.batch_size)

    def _search(
        self, tables: Sequence[Table], count: int, settings: dict[str, Any], subject_first: bool
    ) -> list[list[Candidate]]:
        def from_the_subject(batch: list[Table]) -> list[list[int]]:
            return self.policy.generate_from(batch, list(map(opening_of, batch)), **settings)

        if subject_first and self.policy.kind != "pointer":
            return self._write(tables, count, from_the_subject, self.batch_size)
        if self.engine is None:
            return self._write(tables, count, functools.partial(self.policy.generate, **settings), self.batch_size)
        write = functools.partial(self.engine.generate, self.policy, self.batch_size, **settings)
        return self._write(tables, count, write, self.batch_size * BATCHES_AT_ONCE)

    def _write(
        self, tables: Sequence[Table], count: int, write: Callable[[list[Table]], list[list[int]]], batch_size: int
    ) -> list[list[Candidate]]:
        shown = list(map(self.shown, tables))
        drafts: list[list[Candidate]] = [[] for _ in tables]
        for batch in by_length([self.policy.input_length(each.table) for each in shown], batch_size):
            with refusals((ValueError, TypeError, ImportError) if self.settings else ()), torch.no_grad():
                written = write([shown[index].table for index in batch])
            for index, own in zip(batch, chunked(written, count), strict=True):
                drafts[index] = [self._draft(shown[index], ids) for ids in own]
        return drafts

    def _draft(self, shown: StandIns, ids: list[int]) -> Candidate:
        return Candidate(shown.restore(self.policy.decode(shown.table, ids)), self.policy.is_cut_off(ids), tuple(ids))
