"""Load the training, validation and test tables that a recipe names."""

import logging
import random
from dataclasses import dataclass, replace
from typing import Any

from irltt.errors import InputError, check_known, located
from irltt.recipe.data import Data
from irltt.recipe.schema import Recipe
from irltt.rewards.specs import how_to_tell_prompts
from irltt.tables.columns import Examples
from irltt.tables.example import Example
from irltt.tables.io.formats.items import ReadOptions
from irltt.tables.io.hub import is_hub_name
from irltt.tables.io.readers import Reader
from irltt.tables.prepare.split import split
from irltt.tables.prepare.synthetic import synthetic_towns
from irltt.tables.prompts import prompt_of

logger = logging.getLogger(__name__)


@dataclass
class Splits:
    """The examples of a recipe's three splits. A split that the recipe does not name is empty."""

    train: list[Example]
    validation: list[Example]
    test: list[Example]
    synthetic: bool


def load_splits(recipe: Recipe) -> Splits:
    """Read the recipe's files, hold out the shares that it asks for, and apply its categories and size limits."""
    data = _choose(recipe)
    columns = data.columns(recipe.data_dir, recipe.path.parent)

    def read(name: str, **roles: Any) -> list[Example]:
        return _reader(recipe, data, name, **roles).read_all()

    if data.train:
        pool = read(data.train, columns=columns, prompts=_how_to_tell_prompts(recipe))
        columns = replace(columns, prompts=bool(prompt_of(pool[0].table)))
    else:
        pool = synthetic_towns(data.synthetic or 0, data.split_seed)
    sources = {"test": data.test, "validation": data.validation}
    with located(f"{recipe.path}: data"):
        shares = {name: source if isinstance(source, float) else 0.0 for name, source in sources.items()}
        parts = split(pool, shares, data.split_seed, data.group_by)
    parts |= {name: read(source, saved=columns) for name, source in sources.items() if isinstance(source, str)}
    with located(f"{recipe.path}: data"):
        kept = {name: _selected(name, part, data) for name, part in parts.items()}
    return Splits(**{name: Examples(part, columns) for name, part in kept.items()}, synthetic=data.train is None)


def open_training_data(recipe: Recipe) -> Reader:
    """Open the whole file `data.train`, with the rows that are held out too."""
    data = _choose(recipe)
    return _reader(recipe, data, str(data.train), columns=data.columns(recipe.data_dir, recipe.path.parent))


def _reader(recipe: Recipe, data: Data, name: str, **roles: Any) -> Reader:
    source = name if _is_on_hub(recipe, name) else recipe.data_dir / name
    return Reader(source, **roles, **{key: getattr(data, key) for key in vars(ReadOptions())})


def _how_to_tell_prompts(recipe: Recipe) -> str:
    """A recipe without stages trains a model that only reads tables, such as the judge."""
    ways = []
    for stage in recipe.stages:
        with located(f"{recipe.path}: stage {stage.name!r}"):
            ways.append(how_to_tell_prompts(stage.reward_funcs, recipe.path.parent))
    return "detect" if "detect" in ways else "prefer" if ways else ""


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
