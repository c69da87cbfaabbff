"""Load the training, validation and test tables that a recipe names."""

import logging
import random
from dataclasses import dataclass

from irltt.errors import InputError, located, unknown
from irltt.recipe.schema import Data, Recipe
from irltt.tables.columns import Columns, Examples
from irltt.tables.example import Example
from irltt.tables.io.readers import read_examples
from irltt.tables.io.sources import is_hub_name
from irltt.tables.prepare.split import split
from irltt.tables.prepare.synthetic import synthetic_towns

logger = logging.getLogger(__name__)


@dataclass
class Splits:
    train: list[Example]
    validation: list[Example]
    test: list[Example]
    synthetic: bool


def load_splits(recipe: Recipe) -> Splits:
    data = _choose(recipe)
    columns = data.columns(recipe.data_dir, recipe.path.parent)

    def read(name: str, **roles: Columns) -> list[Example]:
        source = name if _is_on_hub(recipe, name) else recipe.data_dir / name
        return read_examples(source, encoding=data.encoding, sheet=data.sheet, **roles)

    parts = {
        "train": read(data.train, columns=columns)
        if data.train
        else synthetic_towns(data.synthetic or 0, data.split_seed)
    }
    sources = {"test": data.test, "validation": data.validation}
    with located(f"{recipe.path}: data"):
        shares = {name: source if isinstance(source, float) else 0.0 for name, source in sources.items()}
        parts = split(parts["train"], shares, data.split_seed, data.group_by)
    parts |= {name: read(source, saved=columns) for name, source in sources.items() if isinstance(source, str)}
    with located(f"{recipe.path}: data"):
        parts = {
            n: _of_category(n, part, data.test_category if n == "test" else data.train_category)
            for n, part in parts.items()
        }
    kept = {name: _at_most(part, getattr(data, f"max_{name}"), data.split_seed) for name, part in parts.items()}
    return Splits(**{name: Examples(part, columns) for name, part in kept.items()}, synthetic=data.train is None)


def _is_on_hub(recipe: Recipe, name: str) -> bool:
    return is_hub_name(name) and not (recipe.data_dir / name).parent.exists()


def _choose(recipe: Recipe) -> Data:
    def missing(data: Data) -> list[str]:
        return [name for name in data.files if not (recipe.data_dir / name).exists() and not _is_on_hub(recipe, name)]

    if not (absent := missing(recipe.data)):
        return recipe.data
    if recipe.fallback_data and recipe.data.train in absent and not missing(recipe.fallback_data):
        logger.warning("%s has no %s; using %s", recipe.data_dir, absent[0], " and ".join(recipe.fallback_data.files))
        return recipe.fallback_data
    raise InputError(f"{recipe.data_dir / absent[0]}: no such file; set --data_dir to the folder that holds it")


def _of_category(name: str, examples: list[Example], category: str | None) -> list[Example]:
    if category is None or not examples:
        return examples
    if category not in (known := {example.column("category") or "(none)" for example in examples}):
        raise unknown(f"category of the {name} data", category, sorted(known))
    return [example for example in examples if example.column("category") == category]


def _at_most(examples: list[Example], size: int | None, seed: int) -> list[Example]:
    """A random part, in the file's order: the head of a file is often all of one kind."""
    if size is None or size >= len(examples):
        return examples
    return [examples[index] for index in sorted(random.Random(seed).sample(range(len(examples)), size))]
