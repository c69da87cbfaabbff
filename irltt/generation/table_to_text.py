"""`TableToText`: describe tables with a trained model, and check the descriptions."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from tqdm.auto import tqdm

from irltt.errors import InputError
from irltt.faithfulness.judging.judge import Judge, as_judge
from irltt.faithfulness.judging.style import HouseStyle
from irltt.generation.drafting import Candidate, Drafter
from irltt.generation.engine import Engine, check_backend, load_engine
from irltt.generation.parts import FACTS_PER_PART, parts_of
from irltt.generation.writer import BUDGET, Writer
from irltt.irl.reward import LearnedReward
from irltt.policies.base import Policy
from irltt.policies.chat_decoding import ample_length
from irltt.policies.decoding import check_tokens, checked_for_a_call, checked_types
from irltt.policies.describing import check_room, warn_of_unknown_characters
from irltt.policies.languages import language_settings
from irltt.policies.loading import load_policy
from irltt.policies.prompts.chat import without_thinking
from irltt.policies.prompts.examples import PromptExamples
from irltt.policies.spelling import drops_letters
from irltt.pretrained.loading import hub_arguments, loading
from irltt.pretrained.model_files import require_whole
from irltt.pretrained.saved import TOKENIZER, WEIGHTS_FILE, SavedModel, SavedReward
from irltt.rewards.reward_set import NO_TRAINER, Completion
from irltt.rewards.specs import BUILT_IN, RewardSpecs, resolve_rewards
from irltt.settings.checking import checked
from irltt.sheets.sheet import read_examples
from irltt.tables.columns import Columns
from irltt.tables.example import Example, Table
from irltt.tables.io.notes import Notes
from irltt.tables.io.sources import is_one_table
from irltt.tables.prompts import prompt_of

logger = logging.getLogger(__name__)

_USUAL_INSTRUCTION = "Describe this table in a few plain sentences. State every fact in it, and add nothing."
_USUAL_REWARDS = ["recall", "precision", "repetition"]
_CANDIDATES_FOR_A_REWARD = 4
_NOT_BUILT_IN = "the reward %r is not built in, so candidates are ranked without it (see reward_funcs)"
_FEW_EXAMPLES = (
    "the prompt should show %d example(s), and there are %d; give the data some described rows, or call use_examples"
)


def _set_chat_options(policy: Policy, given: dict[str, Any] | None, is_new: bool) -> None:
    given = checked("chat_template_kwargs", given, dict[str, Any] | None) or {}
    if not policy.prompt_format.chat and policy.chat_template_kwargs is None:
        if given:
            raise InputError("chat_template_kwargs is for a chat template, and this model's prompt has none; omit it")
        return
    usual = without_thinking(policy.tokenizer) if is_new else policy.chat_template_kwargs or {}
    policy.chat_template_kwargs = usual | given
    for name in (name for name in given if name not in str(policy.tokenizer.chat_template)):
        logger.warning("the model's chat template has no option %r, so it has no effect", name)


class TableToText:
    """Describes tables with a trained model, and checks each description against its table.

    Make one with `from_pretrained`, and call it on one table or on many.

    Example:
        >>> from irltt import IRLConfig, IRLTrainer
        >>> data = [{"name": name, "text": f"{name} is a lamp."} for name in ("Alva", "Brio", "Cora", "Dag", "Elin")]
        >>> args = IRLConfig("lamps", stage="mle", max_steps=20, save_strategy="no")
        >>> _ = IRLTrainer("pointer-generator", args, train_dataset=data).train()
        >>> TableToText.from_pretrained("lamps")({"name": "Freja"})
        {'text': 'Freja is a lamp.', 'missing': [], 'unsupported': [], 'problems': []}
    """

    def __init__(
        self, policy: Policy, mix: SavedReward, columns: Columns, reward_funcs: RewardSpecs | None = None
    ) -> None:
        self.policy, self._mix, self.columns, self._reward_funcs = policy, mix, columns, reward_funcs
        self.model, self.tokenizer = policy.model, policy.tokenizer
        self.reward_weights = mix.weights  # those that trained it; empty after maximum likelihood alone
        self.house_style = self._rewards_style = HouseStyle()
        self.judge: Judge | None = None
        self.engine: Engine | None = None  # without one, torch decodes
        self._has_warned, self._note = False, Notes()

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str],
        *,
        device: str | torch.device | None = None,
        reward: LearnedReward | str | os.PathLike[str] | None = None,
        reward_funcs: RewardSpecs | None = None,
        judge: bool | str | os.PathLike[str] | Judge = False,
        prompt_format: Any = None,
        instruction: str | None = None,
        num_prompt_examples: int | None = None,
        chat_template_kwargs: dict[str, Any] | None = None,
        backend: str = "torch",
        **kwargs: Any,
    ) -> "TableToText":
        """Load from a folder or the Hub.

        Args:
            device: By default, a GPU if there is one.
            reward: A fitted `LearnedReward`, its folder or its name on the Hub. It chooses among the candidates in
                place of the model's own, and there are then 4 of them unless more were saved.
            reward_funcs: The user's own rewards, if they are to rank candidates. Loading never imports them.
            judge: `True` has the default `Judge` read each text, with the house style that the model saved. A model's
                name or folder chooses another, and a `Judge` is used as it is.
            prompt_format: A `PromptFormat` or its template, in place of the model's own.
            instruction: What the model is asked to do, in place of any that it saved.
            num_prompt_examples: How many described rows a prompt shows; see `use_examples`.
            chat_template_kwargs: Changes to the chat template's saved options. A model that irltt has not trained
                answers without thinking if its template allows that, unless `{"enable_thinking": True}` is given.
            backend: "ctranslate2" decodes an encoder-decoder faster on a CPU, and gives the same texts.
                "ctranslate2-int8" is faster still, and changes many.
            kwargs: For Transformers, such as `revision`, `token` or `dtype`.
        """
        check_backend(backend)
        name, hub = os.path.expanduser(name), hub_arguments(kwargs)
        with loading(name):
            require_whole(name, (WEIGHTS_FILE, *(TOKENIZER if "tokenizer" in kwargs else ())), **hub)
        policy, saved = load_policy(name, **kwargs), SavedModel.find(name, **hub)
        policy.set_input_format(policy.linearization, prompt_format)
        policy.instruct(instruction, num_prompt_examples, is_new=not (saved or prompt_format))
        _set_chat_options(policy, chat_template_kwargs, is_new=saved is None)
        if saved is None:
            if not (instruction or num_prompt_examples or prompt_format):
                logger.warning("%s was not trained by irltt, and may not know how to describe a table", name)
            if policy.prompt_format.chat and not prompt_format and instruction is None:
                policy.instruct(_USUAL_INSTRUCTION, None, is_new=False)
            beams, limit = (1, ample_length(policy)) if policy.thinks else (3, 128)
            policy.set_decoding(num_beams=beams, max_new_tokens=limit)
        elif "tgt_lang" in kwargs:
            policy.model.generation_config.update(**language_settings(policy.tokenizer))
        policy.model.eval().to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        mix = SavedReward.find(name, **hub)
        if saved and saved.has_reward and not mix.weights:
            logger.warning("%s: %s is missing, so candidates cannot be ranked by its reward", name, WEIGHTS_FILE)
        generator = cls(policy, mix, Columns.from_dict(saved.columns) if saved else Columns(), reward_funcs)
        generator.house_style = HouseStyle.from_pretrained(name, **hub) if saved else HouseStyle()
        generator.judge = as_judge(judge, generator.house_style, policy.model.device) if judge else None
        generator.engine = load_engine(policy, backend)
        if reward is not None:
            generator.choose_by(reward)
        return generator

    def choose_by(self, reward: LearnedReward | str | os.PathLike[str]) -> None:
        """Rank the candidates by this reward from now on."""
        vars(self).pop("reward", None)
        if not isinstance(reward, LearnedReward):
            reward = LearnedReward.from_pretrained(reward, self._reward_funcs)
        reward.check_has_weights()
        self._mix, self._reward_funcs, self.reward_weights = reward.to_saved(), reward.rewards.rewards, reward.weights
        self._rewards_style = reward.rewards.house_style
        self.model.generation_config.candidates = max(self._setting("candidates", {}) or 1, _CANDIDATES_FOR_A_REWARD)

    def use_examples(self, examples: Any) -> None:
        """Let prompts show these described rows too, which may be anything that `load_tables` takes."""
        self.policy.examples = (
            PromptExamples.of(read_examples(examples, saved=self.columns, note=self._note)) + self.policy.examples
        )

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
        budget: int = BUDGET,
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
            batch_size: How many tables are decoded together. It does not change the texts.
            progress: Show a progress bar when the work takes over a second.
            explain: Add the key "findings", which gives each finding's column and its place in the text.
            facts_per_part: Tell a table with more facts than this in parts. By default as saved, or else never.
            budget: With a judge, about how many further candidates a table may get while none is ready.
            repair: With a judge, whether to drop doubtful sentences, and to add sentences for what is missing.
            settings: Changes to the saved decoding settings, such as `num_beams` or `max_new_tokens`.
        """
        own = {"candidates": candidates, "block_loops": block_loops, "facts_per_part": facts_per_part}
        checked_types(own | {"batch_size": batch_size, "budget": budget, "repair": repair})
        settings = checked_for_a_call(settings) | {key: value for key, value in own.items() if value is not None}
        check_tokens(settings, self.policy.vocabulary_size)
        examples = read_examples(tables, saved=self.columns, note=self._note)  # a `Job` has read its own already
        parts = [self.parts(example, settings) for example in examples]
        self._warn_of_missing_examples()
        with tqdm(
            desc="Describing", unit="table", total=len(examples), disable=not progress, leave=False, delay=1
        ) as bar:
            works = self.writer(settings, batch_size, budget, repair, examples).write(examples, parts, bar.update)
        results = [work.check.to_dict(explain) | ({"repairs": work.repairs} if self.judge else {}) for work in works]
        return results[0] if is_one_table(tables) else results

    def parts(self, example: Example, settings: dict[str, Any]) -> list[Table] | None:
        """Return the parts in which a table is told, or `None` if it is told whole. Refuse one that cannot fit."""
        limit, size = self._setting("max_new_tokens", settings), self._setting("facts_per_part", settings)
        is_split = size and not prompt_of(example.table)
        parts = parts_of(example.table, size) if is_split else None
        try:
            for table in parts or [example.table]:
                check_room(self.policy, example, self.policy.input_length(table), limit)
        except InputError:
            if size is not None or not self.judge or prompt_of(example.table):
                raise
            return self.parts(example, settings | {"facts_per_part": FACTS_PER_PART})
        return parts

    def writer(
        self,
        settings: dict[str, Any],
        batch_size: int = 16,
        budget: int = BUDGET,
        repair: bool = True,
        examples: Sequence[Example] = (),
    ) -> Writer:
        """Make this model's `Writer`, and warn of the letters in `examples` that the model lacks."""
        candidates = self._setting("candidates", settings) or 1
        drafter = self._drafter(settings, batch_size if self.judge else max(1, batch_size // candidates))
        if not self.judge:
            warn_of_unknown_characters(self.policy, [replace(e, table=drafter.shown(e.table).table) for e in examples])
        rewards = self._rewards_of if self._mix.weights or candidates > 1 else None
        return Writer(drafter, self.judge, rewards, candidates, budget, repair)

    def _drafter(self, settings: dict[str, Any], batch_size: int) -> Drafter:
        """A model that irltt trained can spell any letter by escapes, though it copies a stand-in more surely."""
        policy = self.policy.also_stopping_at(settings.get("eos_token_id"))
        is_careful = self.judge or self._setting("facts_per_part", settings)
        uses_stand_ins = policy.kind != "pointer" and bool(is_careful or drops_letters(policy.tokenizer))
        own = {key: value for key, value in settings.items() if key not in ("candidates", "facts_per_part")}
        return Drafter(policy, own, batch_size, uses_stand_ins, self.engine)

    def _setting(self, name: str, settings: dict[str, Any]) -> Any:
        return getattr(self.model.generation_config, name, None) if settings.get(name) is None else settings[name]

    def _warn_of_missing_examples(self) -> None:
        if (wanted := self.policy.prompt_format.num_examples) > len(self.policy.examples) and not self._has_warned:
            self._has_warned = True
            logger.warning(_FEW_EXAMPLES, wanted, len(self.policy.examples))

    def _rewards_of(self, example: Example, candidates: Sequence[Candidate]) -> list[float]:
        prompt, rewards = self.policy.prompt(example.table), self.reward.rewards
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
        reward.rewards.to(self.model.device)
        return reward
