"""Turn `IRLTrainer`'s arguments into its data, its policy and its final settings."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerBase, set_seed

from irltt.errors import InputError, located
from irltt.faithfulness.judging.style import HouseStyle
from irltt.policies.adapters import add_adapter
from irltt.policies.balancing import balancing_coefficient
from irltt.policies.base import Policy
from irltt.policies.chat_decoding import keep_own_decoding
from irltt.policies.decoding import check_tokens, try_out
from irltt.policies.describing import check_room
from irltt.policies.languages import forced_language
from irltt.policies.loading import load_policy, policy_of, vocabulary_size
from irltt.policies.modes import keep_gradients
from irltt.policies.pointer import PointerPolicy
from irltt.policies.prompts.blocks import THINK
from irltt.policies.prompts.chat import end_of_turn, without_thinking
from irltt.policies.prompts.examples import PromptExamples
from irltt.policies.spelling import with_exact_spelling
from irltt.pretrained.loading import hub_arguments, is_missing_folder, loading
from irltt.pretrained.model_files import DECODING_FILE, require_whole
from irltt.pretrained.saved import TOKENIZER, WEIGHTS_FILE, SavedModel
from irltt.sheets.sheet import read_examples
from irltt.tables.columns import Columns, Examples
from irltt.tables.example import Example
from irltt.tables.prompts import Prompt, is_conversation, prompt_of
from irltt.training.config import IRLConfig
from irltt.training.corpus import Corpus

logger = logging.getLogger(__name__)

NEW_POINTER_GENERATOR = "pointer-generator"
_ADAPTER_RATES = {"mle": 1e-3, "rl": 1e-4}


def read_split(name: str, dataset: Any, columns: Columns, **options: Any) -> Examples:
    with located(name):
        if dataset is None or not (examples := read_examples(dataset, saved=columns, **options)):
            raise InputError("has no tables")
    return examples


def origin_of(model: Any, args: IRLConfig) -> SavedModel:
    """Read what irltt saved with the starting model. The stage takes over its history, format and column roles."""
    is_name = isinstance(model, str | os.PathLike)
    name = os.path.expanduser(model) if is_name else model.name_or_path
    if name in ("", NEW_POINTER_GENERATOR) or (not is_name and is_missing_folder(name)):
        return SavedModel(kind="")
    hub = hub_arguments(args.model_init_kwargs or {})
    with loading(name):
        if is_name and os.path.isdir(name):
            require_whole(name, (DECODING_FILE, WEIGHTS_FILE, *TOKENIZER))
        return SavedModel.find(name, **hub) or SavedModel(kind="", base_model=None if os.path.exists(name) else name)


def house_style_of(
    model: Any, args: IRLConfig, train: Sequence[Example], origin: SavedModel, known: HouseStyle | None
) -> HouseStyle:
    """Learn the phrases that recur in the training descriptions, and keep those that the starting model knew."""
    name = model if isinstance(model, str | os.PathLike) else model.name_or_path
    hub = hub_arguments(args.model_init_kwargs or {})
    answers = [replace(e, references=[THINK.answer_in(text, anywhere=False) for text in e.references]) for e in train]
    learned = HouseStyle.learn(answers) if known is None else known
    return learned + (HouseStyle.from_pretrained(name, **hub) if origin.stages else HouseStyle())


def make_policy(
    model: Any,
    tokenizer: PreTrainedTokenizerBase,
    peft_config: Any,
    args: IRLConfig,
    train: Sequence[Example],
    origin: SavedModel,
) -> Policy:
    set_seed(args.seed)  # for new weights
    settings, prompt = args.model_init_kwargs or {}, prompt_of(train[0].table)
    if not isinstance(model, str | os.PathLike):
        policy = policy_of(model, tokenizer)
    elif model != NEW_POINTER_GENERATOR:
        policy = load_policy(model, tokenizer, **settings)
    elif args.stage == "mle":
        policy = PointerPolicy.untrained(train, **settings)
    else:
        raise InputError("a new pointer-generator writes only noise; train it with stage='mle' first")
    policy.fast = args.fast_paths
    keep_gradients(policy.model)
    with located("generation_kwargs"):
        check_tokens(args.decoding, policy.vocabulary_size)
    if language := forced_language(policy.tokenizer, args.decoding):
        policy.tokenizer.tgt_lang = language
    if policy.kind != "pointer" and not prompt:
        policy.tokenizer = with_exact_spelling(policy.tokenizer)
    policy.chat_template_kwargs = args.chat_template_kwargs or origin.chat_template_kwargs if not prompt else None
    policy.set_input_format(origin.linearization, args.prompt_format or origin.prompt_format)
    _set_up_for(prompt, policy, args, origin)
    if policy.prompt_format.chat and not prompt and not origin.stages:
        _answer_at_once(policy, train)
    policy.balancing = balancing_coefficient(policy.model)
    if policy.prompt_format.num_examples:
        policy.examples = PromptExamples.of(train) + policy.examples
    if peft_config is not None:
        # A model that is passed as an object does not know its revision, so that is taken as the user states it.
        add_adapter(policy, peft_config, settings if model is not policy.model or "revision" in settings else None)
    if args.mixed_precision == "fp16" and "t5" in policy.model.config.model_type:
        raise InputError("T5 overflows in fp16; use bf16 or float32")
    return policy


def _set_up_for(prompt: Prompt | None, policy: Policy, args: IRLConfig, origin: SavedModel) -> None:
    """Get the policy ready for prompts like `prompt`, which is `None` if the data holds tables."""
    if prompt and policy.kind == "pointer":
        raise InputError("the pointer-generator reads only tables, and the data holds prompts; use a pretrained model")
    for name in ("prompt_format", "instruction", "num_prompt_examples"):
        if prompt and getattr(args, name):
            raise InputError(f"{name} puts words around a table, and the data holds prompts; leave it out")
    is_new = bool(args.instruction or args.num_prompt_examples) and not (origin.stages or args.prompt_format)
    policy.instruct(args.instruction, args.num_prompt_examples, is_new)
    if is_conversation(prompt):
        policy.chat_template_kwargs = args.chat_template_kwargs or origin.chat_template_kwargs or {}
        policy.end_id = end_of_turn(policy.tokenizer, policy.chat_template_kwargs)
    elif args.chat_template_kwargs and not policy.prompt_format.chat:
        raise InputError("chat_template_kwargs is for conversations, and the data holds none; leave it out")


def _answer_at_once(policy: Policy, train: Sequence[Example]) -> None:
    """Describe tables without thinking first, unless the user's descriptions do, or `chat_template_kwargs` say so."""
    if all(policy.without_reasoning(each.table, text) == text for each in train for text in each.references):
        policy.chat_template_kwargs = without_thinking(policy.tokenizer) | (policy.chat_template_kwargs or {}) or None


def check_tokens_by_name(model: str, args: IRLConfig) -> None:
    """Check the token ids in `generation_kwargs` without loading any weights, so that a recipe can do it first."""
    if args.generation_kwargs and model != NEW_POINTER_GENERATOR:
        size = vocabulary_size(model, **args.model_init_kwargs or {})
        with located("generation_kwargs"):
            check_tokens(args.decoding, size)


def keep_input_format(checkpoint: Path, train: Corpus) -> None:
    """Go on with the checkpoint's linearisation, which is an older one if an older irltt began the run."""
    saved, policy = SavedModel.find(str(checkpoint)), train.policy
    if saved and saved.linearization != policy.linearization:
        policy.linearization = saved.linearization
        train.input_lengths = [policy.input_length(example.table) for example in train.examples]


def fill_in_settings(args: IRLConfig, policy: Policy, train: Corpus, held_out: Corpus | None) -> None:
    """Fill in the settings that depend on the model and the data."""
    corpora = [train] if held_out is None else [train, held_out]
    if args.learning_rate is None:
        rates = _ADAPTER_RATES if policy.adapter else policy.learning_rates
        args.learning_rate = rates["mle" if args.stage == "mle" else "rl"]
    room = policy.room(max(max(corpus.input_lengths) for corpus in corpora))
    if args.max_completion_length is None:
        args.max_completion_length = train.suitable_length(room)
    for corpus in corpora:
        corpus.fit(args.max_completion_length)
    if policy.kind == "causal" and prompt_of(train.examples[0].table):
        keep_own_decoding(policy, _asked_decoding(args), args.max_completion_length, room)
    else:
        policy.set_decoding(**{"max_new_tokens": args.max_completion_length} | args.decoding)
    if args.generation_kwargs:
        _check_decoding(policy, train, held_out)

    if not args.best_by:  # prompts have no default metric
        args.load_best_model_at_end = False
    elif args.load_best_model_at_end and (held_out is None or "no" in (args.eval_strategy, args.save_strategy)):
        reason = "there is no eval_dataset" if held_out is None else "evaluation or saving is switched off"
        logger.warning("%s, so the last model is kept and not the best", reason)
        args.load_best_model_at_end = False


def _asked_decoding(args: IRLConfig) -> dict[str, Any]:
    """The decoding settings that the user has set, without the beams that are the default for tables."""
    has_beams = args.num_beams != IRLConfig.num_beams or "num_beams" in (args.generation_kwargs or {})
    return {name: value for name, value in args.decoding.items() if has_beams or name != "num_beams"}


def _check_decoding(policy: Policy, train: Corpus, held_out: Corpus | None) -> None:
    """Find the settings that this model cannot decode with, before it trains."""
    with located("generation_kwargs"):
        try_out(partial(policy.generate, train.tables([0])))
        if held_out is not None and "max_new_tokens" not in policy.decoding_changes:
            # `max_new_tokens` may be more than `max_completion_length`.
            for example, length in zip(held_out.examples, held_out.input_lengths, strict=True):
                check_room(policy, example, length, policy.model.generation_config.max_new_tokens)
