"""Derive further examples for a stage: swapped copies, plain sentences, filled tables and the model's texts."""

import logging
import random
from collections.abc import Iterable, Sequence
from functools import cache, partial

from more_itertools import chunked
from tqdm.auto import tqdm

from irltt.errors import InputError
from irltt.generation.parts import parts_of, plain_text
from irltt.generation.table_to_text import TableToText
from irltt.generation.writer import JUDGED_TOGETHER
from irltt.prepare.filling import filled_tables
from irltt.prepare.swapping import swapped_copies
from irltt.processes import on_main
from irltt.recipe.describing import recipes_judge
from irltt.recipe.schema import Recipe, Stage
from irltt.recipe.splits import Splits
from irltt.storage.files import read_json_if_whole
from irltt.storage.resuming import Records, SavedParts
from irltt.tables.columns import Examples
from irltt.tables.example import Example, Table
from irltt.training.config import IRLConfig

logger = logging.getLogger(__name__)


def training_data(recipe: Recipe, stage: Stage, args: IRLConfig, splits: Splits, pretend: bool = False) -> Examples:
    """Return the training tables, with the examples that the stage derives from them.

    With `pretend`, no model is run, and plain sentences stand in for the texts that it would write.
    """
    examples = [*splits.train, *swapped_copies(splits.train, stage.swapped_copies, splits.house_style, args.seed)]
    examples += _derived((each.table, plain_text(each.table)) for each in _undescribed(stage.plain_texts, args, splits))
    examples += filled_tables(splits.train, stage.filled_tables, args.seed)
    if pretend:
        examples += _stand_in_texts(stage, args, splits)
    elif chosen := _undescribed(stage.self_training, args, splits):
        on_main(_self_written, recipe, stage, args, chosen)  # the other processes then find the texts saved
        examples += _self_written(recipe, stage, args, chosen)
        if not any(example.references for example in examples):
            raise InputError("the judge passed none of the model's texts, so it has nothing to learn; use a larger one")
    return Examples(examples, splits.train.columns)


def _stand_in_texts(stage: Stage, args: IRLConfig, splits: Splits) -> list[Example]:
    """Give plain sentences in the place of the texts that the stage's model would write for itself."""
    size, chosen = args.facts_per_part, _undescribed(stage.self_training, args, splits)
    parts = (part for each in chosen for part in parts_of(each.table, size or len(each.table)))
    return _derived((part, plain_text(part)) for part in parts)


def _undescribed(most: int, args: IRLConfig, splits: Splits) -> list[Example]:
    undescribed = [example for example in splits.train if not example.references]
    return random.Random(args.seed).sample(undescribed, min(most, len(undescribed)))


def _derived(pairs: Iterable[tuple[Table, str]]) -> list[Example]:
    return [Example(f"written {number}", table, [text], is_derived=True) for number, (table, text) in enumerate(pairs)]


def _self_written(recipe: Recipe, stage: Stage, args: IRLConfig, examples: Sequence[Example]) -> list[Example]:
    """Have the stage's starting model describe the tables, and keep what passes. The stage's fingerprint covers it."""
    parts = SavedParts(recipe.folder(stage.name) / "self_written")
    # Beside a checkpoint of `irltt_state` 2, the texts that it trained on are in one file.
    if (whole := read_json_if_whole(parts.folder.with_suffix(".json"))) and whole.get("tables") == len(examples):
        return _derived(whole["passed"])
    generator = cache(lambda: _starting_generator(recipe, stage, args))

    def practise(batch: Sequence[Example]) -> Records:
        writer = generator().writer({})
        writer.practise(batch, [generator().parts(example, {}) for example in batch])
        logger.info("The judge passed %d texts for %d tables or their parts", len(writer.passed), len(batch))
        return [{"passed": writer.passed}]

    batches = tqdm(list(chunked(examples, JUDGED_TOGETHER)), desc="Writing texts to learn from", unit="batch", delay=2)
    saved = (parts.get(n, partial(practise, each), lambda own: "passed" in own[0]) for n, each in enumerate(batches))
    return _derived(pair for [record] in saved for pair in record["passed"])


def _starting_generator(recipe: Recipe, stage: Stage, args: IRLConfig) -> TableToText:
    start = recipe.model if stage.start is None else recipe.folder(stage.start)
    prompt = {name: getattr(args, name) for name in ("prompt_format", "instruction", "num_prompt_examples")}
    generator = TableToText.from_pretrained(start, device=args.device, **prompt, **args.model_init_kwargs or {})
    limit = args.max_completion_length or generator.model.generation_config.max_new_tokens
    generator.policy.set_decoding(**{"max_new_tokens": limit} | args.decoding)
    generator.judge = recipes_judge(recipe, generator.house_style, generator.device)
    return generator
