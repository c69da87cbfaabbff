"""Have a recipe's model write texts with the judge: to train on those that pass, and to fill in the user's sheet."""

import logging
import random
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from more_itertools import chunked, takewhile_inclusive
from tqdm.auto import tqdm

from irltt.errors import InputError
from irltt.faithfulness.judging.judge import Judge
from irltt.generation.bulk import Job
from irltt.generation.editing import EDITED_TOGETHER
from irltt.generation.parts import parts_of, plain_text
from irltt.generation.table_to_text import TableToText
from irltt.outputs import Output
from irltt.processes import on_main
from irltt.recipe.schema import Recipe, Stage
from irltt.recipe.splits import Splits
from irltt.saved import DESCRIBED_FILE
from irltt.storage import json_lines, read_json_if_whole, write_json, write_text
from irltt.tables.columns import Examples
from irltt.tables.example import Example
from irltt.tables.prepare.swapping import swapped_copies
from irltt.training.config import IRLConfig

logger = logging.getLogger(__name__)

_PASSED_FILE = "self_written.json"


def training_data(recipe: Recipe, stage: Stage, args: IRLConfig, splits: Splits, pretend: bool = False) -> Examples:
    """Return the training tables, with the examples that the stage derives from them.

    With `pretend`, no model is run, and plain sentences stand in for the texts that it would write.
    """
    examples = [*splits.train, *swapped_copies(splits.train, stage.swapped_copies, args.seed)]
    undescribed = [example for example in splits.train if not example.references]
    chosen = random.Random(args.seed).sample(undescribed, min(stage.self_training, len(undescribed)))
    if chosen:
        pairs = _plain_pairs(chosen, args) if pretend else _passed_pairs(recipe, stage, args, chosen)
        examples += (Example(f"written {n}", table, [text], is_derived=True) for n, (table, text) in enumerate(pairs))
        if not any(example.references for example in examples):
            raise InputError("the judge passed none of the model's texts, so it has nothing to learn; use a larger one")
    return Examples(examples, splits.train.columns)  # type: ignore[attr-defined]


def _plain_pairs(examples: Sequence[Example], args: IRLConfig) -> list[Any]:
    parts = (part for each in examples for part in parts_of(each.table, args.facts_per_part or len(each.table)))
    return [(part, plain_text(part)) for part in parts]


def _passed_pairs(recipe: Recipe, stage: Stage, args: IRLConfig, examples: Sequence[Example]) -> list[Any]:
    """Have the stage's starting model describe the tables. What passes is saved as it comes, so that a run resumes."""
    path = recipe.folder(stage.name) / _PASSED_FILE
    saved = read_json_if_whole(path) or {"tables": 0, "passed": []}
    if rest := examples[saved["tables"] :]:
        generator = _starting_generator(recipe, stage, args)
        with tqdm(
            initial=saved["tables"], total=len(examples), desc="Writing texts to learn from", unit="table"
        ) as bar:
            for batch in chunked(rest, EDITED_TOGETHER):
                editor = generator.editor({})
                editor.practise(batch, [generator.plan(example, {}) for example in batch])
                saved = {"tables": saved["tables"] + len(batch), "passed": saved["passed"] + editor.passed}
                write_json(path, saved)
                bar.update(len(batch))
        logger.info("The judge passed %d texts for %d tables or their parts", len(saved["passed"]), len(examples))
    return saved["passed"]


def _starting_generator(recipe: Recipe, stage: Stage, args: IRLConfig) -> TableToText:
    start = recipe.model if stage.start is None else recipe.folder(stage.start)
    prompt = {name: getattr(args, name) for name in ("prompt_format", "instruction", "num_prompt_examples")}
    generator = TableToText.from_pretrained(start, device=args.device, **prompt, **args.model_init_kwargs or {})
    limit = args.max_completion_length or generator.model.generation_config.max_new_tokens
    generator.policy.set_decoding(**{"max_new_tokens": limit} | args.decoding)
    generator.judge = _judge(recipe, generator)
    return generator


def _judge(recipe: Recipe, generator: TableToText) -> Judge:
    options = {
        "house_style": generator.house_style,
        "device": generator.model.device,
        "dtype": recipe.scoring.judge_dtype,
    }
    return Judge.from_pretrained(recipe.scoring.judge, **options)


def sheets_of(recipe: Recipe, splits: Splits) -> list[Path]:
    """The files of new texts that the run has written, oldest first, and then the name for the next.

    Each is the user's own sheet with further columns, if the data is a sheet.
    """
    suffix = Path(splits.sheet.name).suffix.lower() if splits.sheet and splits.sheet.grid else ".jsonl"
    paths = (recipe.output_dir / f"described{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
    return list(takewhile_inclusive(Path.exists, paths))


def forget_described(recipe: Recipe) -> None:
    """Note that the sheets in the folder are those of an earlier model."""
    (recipe.output_dir / DESCRIBED_FILE).unlink(missing_ok=True)


def describe_the_rest(recipe: Recipe, splits: Splits, overwrite: bool) -> None:
    """Fill in the rows without a description. An earlier sheet may hold a person's review, so it is never replaced."""
    *earlier, output = sheets_of(recipe, splits)
    if earlier and (recipe.output_dir / DESCRIBED_FILE).exists():
        return
    assert splits.sheet is not None
    generator = TableToText.from_pretrained(recipe.output_dir, device=recipe.config(recipe.stages[-1]).device)
    generator.judge, records = _judge(recipe, generator), []

    def keep(example: Example, result: dict[str, Any]) -> None:
        records.append(result | {"table": example.table})

    job = Job(generator, splits.sheet, {}, only_missing=True, on_new_text=keep)
    job.to_file(Output(output, overwrite))
    on_main(write_text, recipe.output_dir / DESCRIBED_FILE, json_lines(records))
