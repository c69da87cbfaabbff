"""`TableToText`: describe tables with a trained model, and check the descriptions."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch

from irltt.errors import InputError
from irltt.faithfulness.judging.judge import Judge, as_judge
from irltt.faithfulness.judging.style import HouseStyle
from irltt.generation.chat.generator import ChatGenerator
from irltt.generation.drafting import Drafter
from irltt.generation.engine import Engine, check_backend, load_engine
from irltt.generation.generator import Generator
from irltt.generation.parts import FACTS_PER_PART, parts_of
from irltt.generation.repairs import Work
from irltt.generation.writer import BUDGET, Writer
from irltt.irl.reward import LearnedReward
from irltt.policies.base import Policy
from irltt.policies.chat_decoding import ample_length
from irltt.policies.decoding import check_tokens
from irltt.policies.describing import check_room, warn_of_unknown_characters
from irltt.policies.languages import language_settings
from irltt.policies.loading import load_policy
from irltt.policies.prompts.chat import without_thinking
from irltt.policies.prompts.examples import PromptExamples
from irltt.policies.spelling import drops_letters
from irltt.pretrained.loading import hub_arguments, loading
from irltt.pretrained.model_files import require_whole, weight_sums
from irltt.pretrained.saved import TOKENIZER, WEIGHTS_FILE, SavedModel, SavedReward, SavedWriter
from irltt.rewards.specs import RewardSpecs
from irltt.settings.checking import checked
from irltt.sheets.sheet import read_examples
from irltt.storage.resuming import Fingerprint, digest
from irltt.tables.columns import Columns
from irltt.tables.example import Example, Table
from irltt.tables.prompts import prompt_of

logger = logging.getLogger(__name__)

_USUAL_INSTRUCTION = "Describe this table in a few plain sentences. State every fact in it, and add nothing."
_CANDIDATES_FOR_A_REWARD = 4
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


def _writer(
    name: str, base_url: str | None, instruction: str | None, num_examples: int | None, options: dict[str, Any]
) -> ChatGenerator:
    generator = ChatGenerator.load(name, base_url, **options)
    if instruction is not None:
        generator.brief.instruction = instruction
    if num_examples is not None:
        generator.num_examples, generator.brief.examples = num_examples, generator.brief.examples[:num_examples]
    return generator


class TableToText(Generator):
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
        super().__init__(mix, columns, reward_funcs)
        self.policy, self.model, self.tokenizer = policy, policy.model, policy.tokenizer
        self.engine: Engine | None = None  # without one, torch decodes
        self._has_warned = False

    @property
    def device(self) -> torch.device:
        return self.model.device

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str],
        *,
        base_url: str | None = None,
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
    ) -> "TableToText | Any":
        """Load from a folder or the Hub, or name a model on a server.

        For a server, and for a run that has a writer and no model of its own, the result is a `ChatGenerator`. It is
        called in the same way.

        Args:
            base_url: The address of a server with OpenAI's chat API. `name` is then a model there, or a run whose
                writer is. A key is taken from the environment variable `IRLTT_API_KEY`.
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
        name = os.path.expanduser(name)
        if base_url is not None or SavedWriter.is_all_of(name):
            if prompt_format is not None or backend != "torch":
                raise InputError("prompt_format and backend are for a model that irltt decodes itself; leave them out")
            options = {"device": device, "reward_funcs": reward_funcs, "chat_template_kwargs": chat_template_kwargs}
            generator: Generator = _writer(name, base_url, instruction, num_prompt_examples, options | kwargs)
        else:
            prompt = prompt_format, instruction, num_prompt_examples, chat_template_kwargs
            generator = cls._load(name, device, reward_funcs, *prompt, backend, kwargs)
        generator.judge = as_judge(judge, generator.house_style, generator.device) if judge else None
        if reward is not None:
            generator.choose_by(reward)
        return generator

    @classmethod
    def _load(
        cls,
        name: str,
        device: str | torch.device | None,
        reward_funcs: RewardSpecs | None,
        prompt_format: Any,
        instruction: str | None,
        num_prompt_examples: int | None,
        chat_template_kwargs: dict[str, Any] | None,
        backend: str,
        kwargs: dict[str, Any],
    ) -> "TableToText":
        hub = hub_arguments(kwargs)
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
        generator.engine = load_engine(policy, backend)
        return generator

    def choose_by(self, reward: LearnedReward | str | os.PathLike[str]) -> None:
        super().choose_by(reward)
        self.model.generation_config.candidates = max(self._setting("candidates", {}) or 1, _CANDIDATES_FOR_A_REWARD)

    def use_examples(self, examples: Any) -> None:
        """Let prompts show these described rows too, which may be anything that `load_tables` takes."""
        self.policy.examples = (
            PromptExamples.of(read_examples(examples, saved=self.columns, note=self._note)) + self.policy.examples
        )

    def learn_from(self, described: Sequence[Example], learns_style: bool = True) -> None:
        """The file's own descriptions are the judge's scale and the prompts' examples, and may show the voice."""
        if self.judge and learns_style:
            self.judge.use_descriptions(described)
        if described and self.policy.prompt_format.num_examples:
            self.use_examples(described)
            if self.judge and not self.judge.house_style and learns_style:
                self.judge.house_style = HouseStyle.learn(described)

    def fingerprint(self) -> Fingerprint:
        policy = self.policy
        prompt = [self.model.generation_config, policy.prompt_format, policy.examples.rows]
        prompt += filter(None, [policy.chat_template_kwargs])
        model = digest([weight_sums(self.model), self.reward_weights, *prompt])
        return {"the model": model, "the back end": digest(self.engine and self.engine.backend)}

    def works(
        self, examples: Sequence[Example], settings: dict[str, Any], batch_size: int, budget: int | None, repair: bool
    ) -> Iterator[Work]:
        check_tokens(settings, self.policy.vocabulary_size)
        parts = [self.parts(example, settings) for example in examples]
        self._warn_of_missing_examples()
        budget = BUDGET if budget is None else budget
        return self.writer(settings, batch_size, budget, repair, examples).as_done(examples, parts)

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

    def _prompt(self, table: Table) -> str:
        return self.policy.prompt(table)
