"""Have a recipe's model fill in the user's sheet, with the judge."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import torch
from more_itertools import takewhile_inclusive

from irltt.faithfulness.judging.judge import Judge
from irltt.faithfulness.judging.style import HouseStyle
from irltt.generation.bulk import Job
from irltt.generation.generator import Generator
from irltt.generation.relay import Relay
from irltt.generation.table_to_text import TableToText
from irltt.pretrained.saved import DESCRIBED_FILE
from irltt.processes import on_main
from irltt.recipe.schema import Recipe
from irltt.recipe.splits import Splits
from irltt.storage.files import json_lines, write_text
from irltt.storage.outputs import Output
from irltt.tables.example import Example

Loader = Callable[[], Generator | Relay]


def recipes_judge(recipe: Recipe, style: HouseStyle, device: torch.device | None = None) -> Judge:
    options = {"dtype": recipe.scoring.judge_dtype, "always_true": recipe.scoring.always_true}
    return Judge.from_pretrained(recipe.scoring.judge, house_style=style, device=device, **options)  # type: ignore[arg-type]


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


def _trained_generator(recipe: Recipe) -> TableToText:
    generator = TableToText.from_pretrained(recipe.output_dir, device=recipe.config(recipe.stages[-1]).device)
    generator.judge = recipes_judge(recipe, generator.house_style, generator.device)
    return generator


def describe_the_rest(recipe: Recipe, splits: Splits, overwrite: bool, load: Loader | None = None) -> None:
    """Fill in the rows without a description. An earlier sheet may hold a person's review, so it is never replaced.

    `load` gives the generator, with a judge that is ready for use, if it is not simply the run's own model.
    """
    *earlier, output = sheets_of(recipe, splits)
    if earlier and (recipe.output_dir / DESCRIBED_FILE).exists():
        return
    assert splits.sheet is not None
    generator, records = load() if load else _trained_generator(recipe), []

    def keep(example: Example, result: dict[str, Any]) -> None:
        records.append(result | {"table": example.table})

    job = Job(generator, splits.sheet, {}, only_missing=True, learns_style=not load, on_new_text=keep)
    job.to_file(Output(output, overwrite))
    on_main(write_text, recipe.output_dir / DESCRIBED_FILE, json_lines(records))
