"""Load the training, validation and test tables that a recipe names."""

import logging
import random
from dataclasses import dataclass

from irltt.errors import InputError, located
from irltt.recipe.schema import Data, Recipe
from irltt.tables.example import Example
from irltt.tables.readers import read_examples
from irltt.tables.split import hold_out
from irltt.tables.synthetic import synthetic_towns

logger = logging.getLogger(__name__)


@dataclass
class Splits:
    train: list[Example]
    validation: list[Example]
    test: list[Example]
    synthetic: bool


def load_splits(recipe: Recipe) -> Splits:
    data = _choose(recipe)

    def read(name: str) -> list[Example]:
        return read_examples(recipe.data_dir / name, data.text_column, data.encoding)

    train = read(data.train) if data.train else synthetic_towns(data.synthetic or 0, data.split_seed)
    held: dict[str, list[Example]] = {"test": [], "validation": []}
    left = 1.0  # both shares are of the whole file
    for name in held:
        source = getattr(data, name)
        if isinstance(source, str):
            held[name] = read(source)
        elif source:
            with located(f"{recipe.path}: data.{name}"):
                train, held[name] = hold_out(train, source / left, data.split_seed)
            left -= source
    return Splits(
        _at_most(train, data.max_train, data.split_seed),
        _at_most(held["validation"], data.max_validation, data.split_seed),
        _at_most(held["test"], data.max_test, data.split_seed),
        synthetic=data.train is None,
    )


def _choose(recipe: Recipe) -> Data:
    def missing(data: Data) -> list[str]:
        return [name for name in data.files if not (recipe.data_dir / name).exists()]

    if not (absent := missing(recipe.data)):
        return recipe.data
    if recipe.fallback_data and recipe.data.train in absent and not missing(recipe.fallback_data):
        logger.warning("%s has no %s; using %s", recipe.data_dir, absent[0], " and ".join(recipe.fallback_data.files))
        return recipe.fallback_data
    raise InputError(f"{recipe.data_dir / absent[0]}: no such file; set --data_dir to the folder that holds it")


def _at_most(examples: list[Example], size: int | None, seed: int) -> list[Example]:
    """A random part, in the file's order: the head of a file is often all of one kind."""
    if size is None or size >= len(examples):
        return examples
    return [examples[index] for index in sorted(random.Random(seed).sample(range(len(examples)), size))]
