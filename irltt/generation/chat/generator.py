"""`ChatGenerator`: what `TableToText.from_pretrained` gives for a server, or for a recipe's saved writer."""

import logging
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from irltt.errors import InputError
from irltt.faithfulness.judging.style import HouseStyle
from irltt.generation.chat.brief import Brief
from irltt.generation.chat.local import LocalChat
from irltt.generation.chat.replies import Chat
from irltt.generation.chat.voice import EXAMPLES, MOST_READ, best_examples, self_contained
from irltt.generation.chat.writer import BUDGET, ChatWriter
from irltt.generation.generator import Generator
from irltt.generation.repairs import Work
from irltt.policies.prompts.examples import PromptExamples
from irltt.prepare.cleaning import clean
from irltt.pretrained.saved import SavedReward, SavedWriter
from irltt.rewards.specs import RewardSpecs
from irltt.sheets.sheet import read_examples
from irltt.storage.resuming import Fingerprint, Journal, digest
from irltt.tables.columns import Columns
from irltt.tables.example import Example
from irltt.tables.prompts import prompt_of

logger = logging.getLogger(__name__)

CANDIDATES = 2  # in a turn, if there is a judge or a reward to choose


class ChatGenerator(Generator):
    """Has an instruction model describe tables in the user's voice. The model is only prompted, never trained.

    Args:
        name: The model's name on the Hub or on the server, or its folder.
        base_url: The server's address. Without one, the model runs on `device`.
        options: For `Server` or `LocalChat`.
    """

    is_slow = True

    def __init__(
        self,
        name: str,
        base_url: str | None = None,
        device: str | torch.device | None = None,
        reward_funcs: RewardSpecs | None = None,
        **options: Any,
    ) -> None:
        super().__init__(SavedReward({}), Columns(), reward_funcs)
        self.name, self.brief, self.num_examples = name, Brief(), EXAMPLES
        self._device = torch.device(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        self._options, self._journal, self._has_a_voice = options, Journal(), False
        self.own_journal: Journal | None = None  # a recipe's, which outlasts its jobs
        if base_url is not None:
            from irltt.generation.chat.server import Server  # slow to import

            self.chat = Server(name, base_url, options.get("chat_template_kwargs"))

    @classmethod
    def load(cls, name: str, base_url: str | None = None, **options: Any) -> "ChatGenerator":
        """`name` is a model on the server, or the folder of a run that has a writer."""
        if not (folder := SavedWriter.folder_in(name)):
            return cls(name, base_url, **options)
        saved = SavedWriter.load(folder)
        if saved.is_served and base_url is None:
            raise InputError(f"{name}: its writer {saved.model} is on a server; name that with --base-url (base_url)")
        generator = cls(saved.model, base_url, **options)
        generator.restore(folder)
        return generator

    def restore(self, folder: Path) -> None:
        """Take the columns, the voice and the reward that a recipe has saved."""
        saved = SavedWriter.load(folder)
        self.columns, self.house_style = Columns.from_dict(saved.columns), HouseStyle.from_pretrained(folder)
        self.brief = Brief(saved.instruction, PromptExamples.from_pretrained(folder).rows, saved.tone)
        self._mix = SavedReward.find(os.fspath(folder))
        self.reward_weights, self._has_a_voice = self._mix.weights, True

    @cached_property
    def chat(self) -> Chat:
        """A local model is loaded when it is first needed, which it may not be in a job that resumes."""
        return LocalChat(self.name, self._device, **self._options)

    @property
    def device(self) -> torch.device:
        return self._device

    def use_examples(self, examples: Any) -> None:
        """Take the voice from these described rows, which may be anything that `load_tables` takes."""
        self._take_voice(read_examples(examples, saved=self.columns, note=self._note))

    def learn_from(self, described: Sequence[Example], learns_style: bool = True) -> None:
        if not self._has_a_voice and self.num_examples:
            self._take_voice(described, learns_style)

    def _take_voice(self, examples: Sequence[Example], learns_style: bool = False) -> None:
        if not (described := [each for each in examples if each.references][:MOST_READ]):
            return
        cleaning, self._has_a_voice = clean(described, self.judge, is_wary=True), True
        logger.info("%s", cleaning.in_words())
        if self.judge and learns_style and not self.judge.house_style:
            self.judge.house_style = HouseStyle.learn(cleaning.examples)
        self.brief.examples = best_examples(self_contained(cleaning.examples, self.judge), self.num_examples)

    def fingerprint(self) -> Fingerprint:
        model = [self.name, self._options.get("revision"), self._options.get("chat_template_kwargs")]
        return {"the model": digest([*model, self.reward_weights]), "the prompt": digest(vars(self.brief))}

    def keep_replies(self, journal: Journal) -> None:
        self._journal = journal

    def parts(self, example: Example, settings: dict[str, Any]) -> None:
        if prompt_of(example.table):
            raise InputError("a writer describes tables, and this is a prompt")

    def works(
        self, examples: Sequence[Example], settings: dict[str, Any], batch_size: int, budget: int | None, repair: bool
    ) -> Iterator[Work]:
        for name in settings.keys() - {"candidates", "max_new_tokens"}:
            raise InputError(f"{name} is for a model that irltt decodes itself, and not for a writer; leave it out")
        for example in examples:
            self.parts(example, settings)
        if examples:
            writer = self.writer(settings.get("candidates"), BUDGET if budget is None else budget)
            writer.brief = self.brief.within(getattr(examples, "columns", self.columns))
            writer.repairs, writer.room, writer.at_once = repair, settings.get("max_new_tokens"), batch_size
            yield from writer.as_done(examples)

    def writer(self, candidates: int | None, budget: int) -> ChatWriter:
        self.chat.journal, rewards = self.own_journal or self._journal, self._rewards_of if self._mix.weights else None
        candidates = candidates or (CANDIDATES if self.judge or rewards else 1)
        return ChatWriter(self.chat, self.brief, self.judge, rewards, candidates, budget)
