"""Load the training, validation and test tables that a recipe names."""

import logging
import random
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from irltt.errors import InputError, check_known, located
from irltt.faithfulness.judging.style import HouseStyle
from irltt.prepare.split import split
from irltt.prepare.synthetic import synthetic_towns
from irltt.pretrained.saved import STAGE_FILE, SavedModel
from irltt.recipe.data import Data
from irltt.recipe.schema import Recipe
from irltt.runtime.checkpoints import checkpoints_in
from irltt.runtime.fingerprint import data_digest
from irltt.sheets.sheet import Purpose, Sheet
from irltt.storage.resuming import read_fingerprint
from irltt.tables.columns import NO_ROLES, Columns, Examples
from irltt.tables.example import Example
from irltt.tables.io.formats.items import ReadOptions
from irltt.tables.io.hub import is_hub_name
from irltt.training.setup import NEW_POINTER_GENERATOR, origin_of

logger = logging.getLogger(__name__)


@dataclass
class Splits:
    """The examples of a recipe's three splits. A split that the recipe does not name is empty."""

    train: Examples
    validation: Examples
    test: Examples
    synthetic: bool
    sheet: Sheet | None = None  # the whole file `data.train`, with the rows that are held out too

    @cached_property
    def house_style(self) -> HouseStyle:
        return HouseStyle.learn(self.train)


def load_splits(recipe: Recipe, overwrite: bool = False) -> Splits:
    """Read the recipe's files, hold out the shares that it asks for, and apply its categories and size limits.

    A run that began before there were plans goes on with its tables as it read them, unless it is to be overwritten.
    """
    data = _choose(recipe)
    given = data.columns(recipe.data_dir, recipe.path.parent)
    if not overwrite and (begun := _begun_without_a_plan(recipe)) is not None:
        for purpose in ("as written", "train"):  # a shop's export has always lost its bookkeeping
            splits = _splits(recipe, data, given, begun, purpose)
            if data_digest(splits.train) == recorded_data(recipe):
                return splits
    return _splits(recipe, data, given, _roles_of_the_model(recipe), "train")


def _splits(recipe: Recipe, data: Data, given: Columns, saved: Columns, purpose: Purpose) -> Splits:
    options = {key: getattr(data, key) for key in vars(ReadOptions())}

    def open_sheet(name: str, **roles: Any) -> Sheet:
        return Sheet(name if _is_on_hub(recipe, name) else recipe.data_dir / name, **roles, **options)

    roles = {"given": given, "saved": saved, "finds_prompts": bool(recipe.stages)}  # a judge reads only tables
    sheet = open_sheet(data.train, purpose=purpose, **roles) if data.train else None
    pool = sheet.examples() if sheet else Examples(synthetic_towns(data.synthetic or 0, data.split_seed), given)
    sources = {"test": data.test, "validation": data.validation}
    with located(f"{recipe.path}: data"):
        shares = {name: source if isinstance(source, float) else 0.0 for name, source in sources.items()}
        parts = split(pool, shares, data.split_seed, data.group_by)
    held_out = {"saved": pool.columns.seen_in(pool), "purpose": "use" if purpose == "train" else purpose}
    parts |= {name: open_sheet(file, **held_out).examples() for name, file in sources.items() if isinstance(file, str)}
    with located(f"{recipe.path}: data"):
        kept = {name: Examples(_selected(name, part, data), pool.columns) for name, part in parts.items()}
    train = Examples(_with_few_descriptions(kept["train"], data), pool.columns)
    return Splits(train, kept["validation"], kept["test"], sheet is None, sheet)


def _roles_of_the_model(recipe: Recipe) -> Columns:
    """A recipe that starts from a model of irltt's reads its data as that model did."""
    if recipe.writing and recipe.writing.columns:
        return Columns.from_dict(recipe.writing.columns)
    if not recipe.stages or recipe.model == NEW_POINTER_GENERATOR:
        return NO_ROLES
    with located(str(recipe.path)):
        return Columns.from_dict(origin_of(recipe.model, recipe.config(recipe.stages[0])).columns)


def _begun_without_a_plan(recipe: Recipe) -> Columns | None:
    """Return the roles with which such a run read its data, if the output folder holds one."""
    folders = [recipe.folder(stage.name) for stage in recipe.stages[:1]]
    models = (
        SavedModel.find(str(each)) for folder in folders for each in (*checkpoints_in(folder), folder) if each.is_dir()
    )
    with suppress(InputError):  # a damaged folder is named when the run claims it
        if (saved := next(filter(None, models), None)) and saved.columns.get("lists") is None:
            return replace(Columns.from_dict(saved.columns), plan={}, is_closed=False)
    return None


def recorded_data(recipe: Recipe) -> str | None:
    return (read_fingerprint(recipe.folder(recipe.stages[0].name) / STAGE_FILE) or {}).get("the train data")


def _is_on_hub(recipe: Recipe, name: str) -> bool:
    return is_hub_name(name) and not (recipe.data_dir / name).parent.exists()


def _choose(recipe: Recipe) -> Data:
    """Return the recipe's `data`, or its `fallback_data` if the training file of `data` is absent."""

    def missing(data: Data) -> list[str]:
        return [name for name in data.files if not (recipe.data_dir / name).exists() and not _is_on_hub(recipe, name)]

    if not (absent := missing(recipe.data)):
        return recipe.data
    if recipe.fallback_data and recipe.data.train in absent and not missing(recipe.fallback_data):
        logger.warning("%s has no %s; using %s", recipe.data_dir, absent[0], " and ".join(recipe.fallback_data.files))
        return recipe.fallback_data
    raise InputError(f"{recipe.data_dir / absent[0]}: no such file; set --data_dir to the folder that holds it")


def _with_few_descriptions(examples: list[Example], data: Data) -> list[Example]:
    rng = random.Random(data.split_seed)
    described = [index for index, example in enumerate(examples) if example.references]
    bare = set(rng.sample(described, max(0, len(described) - (data.max_described or len(described)))))

    def cut(example: Example, most: int | None) -> Example:
        is_whole = most is None or len(example.references) <= most
        return example if is_whole else replace(example, references=rng.sample(example.references, most or 0))

    return [cut(each, 0 if index in bare else data.max_references) for index, each in enumerate(examples)]


def _selected(name: str, examples: list[Example], data: Data) -> list[Example]:
    """Keep the examples of the split's category, and no more of them than its `max_` key allows."""
    category = data.test_category if name == "test" else data.train_category
    if category is not None and examples:
        known = sorted({example.column("category") or "(none)" for example in examples})
        check_known(f"category of the {name} data", [category], known)
        examples = [example for example in examples if example.column("category") == category]
    size = getattr(data, f"max_{name}")
    if size is None or size >= len(examples):
        return examples
    # The part is random because the head of a file is often all of one kind. It keeps the file's order.
    return [examples[index] for index in sorted(random.Random(data.split_seed).sample(range(len(examples)), size))]
