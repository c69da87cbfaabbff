"""The `data` section of a recipe names its files and says how to read and split them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from irltt.errors import InputError, located
from irltt.settings.checking import checked, checked_keys, field_types
from irltt.tables.columns import Columns
from irltt.tables.io.roles import read_roles

COLUMN_LISTS = ("required_columns", "context_columns", "reward_columns", "ignore_columns")
# These may also stand at the top of a recipe.
READING_KEYS = ("text_column", *COLUMN_LISTS, "aliases", "encoding", "sheet", "skip_rows", "language")


@dataclass
class Data:
    """The keys under `data`. `validation` and `test` are each a file, or a share of `train` to hold out."""

    train: str | None = None
    validation: str | float | None = None
    test: str | float | None = None
    synthetic: int | None = None  # generate this many examples in place of reading `train`
    text_column: str | None = None
    required_columns: str | list[str] | None = None
    context_columns: str | list[str] | None = None
    reward_columns: str | list[str] | None = None
    ignore_columns: str | list[str] | None = None
    aliases: str | dict[Any, Any] | None = None
    camel_case: bool = True
    encoding: str | None = None
    sheet: str | None = None
    skip_rows: NonNegativeInt = 0
    language: str | None = None
    revision: str | None = None  # of each split that is on the Hub
    group_by: str | None = None
    max_train: PositiveInt | None = None
    max_described: PositiveInt | None = None  # the other training tables lose their descriptions
    max_references: PositiveInt | None = None  # of a training table
    max_validation: PositiveInt | None = None
    max_test: PositiveInt | None = None
    split_seed: int = 0
    train_category: str | None = None  # holds for the validation split too
    test_category: str | None = None

    def columns(self, data_dir: Path, recipe_dir: Path) -> Columns:
        """Return the columns' roles. A file of aliases is looked for in `data_dir` and then beside the recipe."""
        aliases: Any = self.aliases
        if isinstance(aliases, str):
            places = [data_dir / aliases, recipe_dir / aliases]
            aliases = next(filter(Path.exists, places), places[0])
        roles = {key: column_names(getattr(self, key)) for key in COLUMN_LISTS}
        return replace(read_roles(self.text_column, aliases, **roles), camel_case=self.camel_case)

    @property
    def files(self) -> list[str]:
        """The files that the three splits name."""
        return [split for split in (self.train, self.validation, self.test) if isinstance(split, str)]


def parse_data(place: str, given: Any) -> Data:
    """Check a recipe's `data` or `fallback_data`. `place` is that key, which an error message names."""
    with located(place):
        data = Data(**checked_keys(checked("its keys", given, dict), field_types(Data)))
        if data.train is None and not data.synthetic:
            raise InputError("the key 'train' is missing; name the file with --data.train")
        for key, value in vars(data).items():
            if isinstance(value, float) and not 0 < value < 1:
                raise InputError(f"{key} must be a file, or a share between 0 and 1, got {value}")
    return data


def column_names(given: Any) -> list[Any]:
    """Return a list of column names, given a list, a comma-separated string or nothing."""
    return given if isinstance(given, list) else str(given).split(",") if given else []
