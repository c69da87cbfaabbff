"""What a trained model and a chat model share as generators: the call on tables, the judge and the learned reward."""

import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from tqdm.auto import tqdm

from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.style import HouseStyle
from irltt.generation.drafting import Candidate
from irltt.generation.repairs import Work
from irltt.irl.reward import LearnedReward
from irltt.policies.decoding import checked_for_a_call, checked_types
from irltt.pretrained.saved import SavedReward
from irltt.rewards.reward_set import NO_TRAINER, Completion
from irltt.rewards.specs import BUILT_IN, RewardSpecs, resolve_rewards
from irltt.sheets.sheet import read_examples
from irltt.storage.resuming import Fingerprint, Journal
from irltt.tables.columns import Columns
from irltt.tables.example import Example, Table
from irltt.tables.io.notes import Notes
from irltt.tables.io.sources import is_one_table
from irltt.tables.linearize import linearize

logger = logging.getLogger(__name__)

Result = dict[str, Any]

_USUAL_REWARDS = ["recall", "precision", "repetition"]
_NOT_BUILT_IN = "the reward %r is not built in, so candidates are ranked without it (see reward_funcs)"


class Generator(ABC):
    """Describes tables, and checks each description against its table. A subclass says how the texts are written."""

    def __init__(self, mix: SavedReward, columns: Columns, reward_funcs: RewardSpecs | None = None) -> None:
        self._mix, self.columns, self._reward_funcs = mix, columns, reward_funcs
        self.reward_weights = mix.weights  # those that trained it; empty after maximum likelihood alone
        self.house_style = self._rewards_style = HouseStyle()
        self.judge: Judge | None = None
        self._note = Notes()

    @property
    @abstractmethod
    def device(self) -> torch.device:
        """Where its judge and its rewards should run."""

    @property
    def is_slow(self) -> bool:
        """Whether a job is worth watching as it runs."""
        return self.judge is not None

    @abstractmethod
    def learn_from(self, described: Sequence[Example], learns_style: bool = True) -> None:
        """Take what it can use from the rows of a file that have a description."""

    @abstractmethod
    def fingerprint(self) -> Fingerprint:
        """Digest what shapes its texts, apart from the judge and the settings of a call."""

    def keep_replies(self, journal: Journal) -> None:  # noqa: B027
        """Keep here what is paid for, if anything is."""

    def parts(self, example: Example, settings: dict[str, Any]) -> list[Table] | None:
        """Return the parts in which a table is told, or `None` if it is told whole. Refuse one that cannot fit."""
        return None

    @abstractmethod
    def works(
        self, examples: Sequence[Example], settings: dict[str, Any], batch_size: int, budget: int | None, repair: bool
    ) -> Iterator[Work]:
        """Yield each table's text as soon as it is finished."""

    def choose_by(self, reward: LearnedReward | str | os.PathLike[str]) -> None:
        """Rank the candidates by this reward from now on."""
        vars(self).pop("reward", None)
        if not isinstance(reward, LearnedReward):
            reward = LearnedReward.from_pretrained(reward, self._reward_funcs)
        reward.check_has_weights()
        self._mix, self._reward_funcs, self.reward_weights = reward.to_saved(), reward.rewards.rewards, reward.weights
        self._rewards_style = reward.rewards.house_style

    def __call__(
        self,
        tables: Any,
        *,
        candidates: int | None = None,
        block_loops: bool | None = None,
        batch_size: int = 16,
        progress: bool = True,
        explain: bool = False,
        facts_per_part: int | None = None,
        budget: int | None = None,
        repair: bool = True,
        **settings: Any,
    ) -> Any:
        """Give `{"text", "missing", "unsupported", "problems"}` for one table, and a list of those for many.

        With a judge, texts are chosen and repaired until they are ready. Each result then also has the further keys
        that `Judge` gives, and "repairs", which says what was done.

        Args:
            tables: A dict, a list of slots, or anything that `load_tables` takes.
            candidates: Write this many texts for a table, and keep the best by the learned reward. By default as
                saved with the model, or else 1.
            block_loops: Forbid a text to repeat a run of its own words. By default as saved, or else off.
            batch_size: How many tables are decoded together. It does not change the texts. A server gets this many
                requests side by side.
            progress: Show a progress bar when the work takes over a second.
            explain: Add the key "findings", which gives each finding's column and its place in the text.
            facts_per_part: Tell a table with more facts than this in parts. By default as saved, or else never.
            budget: With a judge, about how many further candidates a table may get while none is ready: 12, or 4
                from a chat model.
            repair: With a judge, whether to drop doubtful sentences, and to add sentences for what is missing.
            settings: Changes to the saved decoding settings, such as `num_beams` or `max_new_tokens`.
        """
        examples = read_examples(tables, saved=self.columns, note=self._note)
        settings |= {"candidates": candidates, "block_loops": block_loops, "facts_per_part": facts_per_part}
        written = self.results(examples, batch_size, explain, budget, repair, **settings)
        bar = tqdm(written, "Describing", len(examples), unit="table", disable=not progress, leave=False, delay=1)
        results = [result for _, result in sorted(bar, key=lambda pair: pair[0])]
        return results[0] if is_one_table(tables) else results

    def results(
        self,
        examples: Sequence[Example],
        batch_size: int = 16,
        explain: bool = False,
        budget: int | None = None,
        repair: bool = True,
        **settings: Any,
    ) -> Iterator[tuple[int, Result]]:
        """Yield each example's number and its result, as soon as that is finished."""
        own = {key: settings.pop(key, None) for key in ("candidates", "block_loops", "facts_per_part")}
        checked_types(
            own | {"batch_size": batch_size, "repair": repair} | ({} if budget is None else {"budget": budget})
        )
        settings = checked_for_a_call(settings) | {key: value for key, value in own.items() if value is not None}
        for work in self.works(examples, settings, batch_size, budget, repair):
            yield work.number, work.check.to_dict(explain) | ({"repairs": work.repairs} if self.judge else {})

    def _prompt(self, table: Table) -> str:
        return linearize(table)

    def _rewards_of(self, example: Example, candidates: Sequence[Candidate]) -> list[float]:
        prompt, rewards = self._prompt(example.table), self.reward.rewards
        rewards.columns = list(dict.fromkeys([*example.extra, *self.columns.reward_columns]))  # a cell may be empty
        texts = [Completion(example, each.text, list(each.ids), prompt, []) for each in candidates]
        return self.reward.totals(rewards.scaled(rewards.raw(texts, **NO_TRAINER))).tolist()

    @cached_property
    def reward(self) -> LearnedReward:
        """The saved reward, without its components that need a reference or are the user's own and not passed again."""
        mix, given = self._mix, resolve_rewards(self._reward_funcs or [])
        known = {name: kind for name, kind in BUILT_IN.items() if mix.is_built_in(name, BUILT_IN)} | given
        used = [name for name, weight in mix.weights.items() if weight]
        for name in (name for name in used if name not in known):
            logger.warning(_NOT_BUILT_IN, name)
        if usable := [name for name in used if name in known and not getattr(known[name], "needs_references", False)]:
            reward = LearnedReward.from_saved(mix, given, usable, house_style=self._rewards_style or self.house_style)
        else:
            logger.warning("no learned reward can rank the candidates; using %s", ", ".join(_USUAL_REWARDS))
            reward = LearnedReward(_USUAL_REWARDS, [1.0] * len(_USUAL_REWARDS))
        reward.rewards.to(self.device)
        return reward
