"""Load tables as a `datasets.Dataset`, which is how a Python program hands them to a trainer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from datasets import Dataset, DatasetInfo, Features, List, Value

from irltt.errors import InputError
from irltt.sheets.sheet import read_examples
from irltt.tables.columns import NO_ROLES, Columns
from irltt.tables.example import FEEDBACK_KEY
from irltt.tables.io.formats.items import ReadOptions
from irltt.tables.io.roles import as_note, read_roles


@dataclass
class TablesInfo(DatasetInfo):
    """A data set's `info` with its column roles, which splitting, filtering and mapping all keep.

    `load_from_disk` and concatenating unlike data sets keep only the standard fields of text. So `citation` holds a
    copy of the roles: losing them would show an ignored column to the model when it generates.
    """

    columns: Columns = NO_ROLES


def load_tables(
    source: Any,
    *,
    text_column: str | None = None,
    required_columns: Sequence[str] = (),
    context_columns: Sequence[str] = (),
    reward_columns: Sequence[str] = (),
    ignore_columns: Sequence[str] = (),
    aliases: Any = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_rows: int = 0,
    language: str | None = None,
    revision: str | None = None,
) -> Dataset:
    """Load tables and their descriptions, with the columns `id`, `table`, `references` and `category`.

    A column without a role gets one from the descriptions, or from what it holds (see docs/columns.md). A model that is
    trained on the result remembers the roles and the aliases, and tells no other columns.

    Args:
        source: A file or folder (see docs/data.md), a name on the Hub, a dict, a list of dicts, or a `Dataset`.
        text_column: The column with the descriptions, if it is not named text, description or reference.
        required_columns: Columns that a text must mention even where their value is a "no".
        context_columns: Columns that a text may use but need not mention.
        reward_columns: Columns that only the rewards see.
        ignore_columns: Columns that are dropped.
        aliases: Words that count as a value, as `{slot: {value: [phrase, ...]}}` or a YAML file of that.
        encoding: The file's encoding, if the one that is detected is wrong.
        sheet: The sheet of a workbook that has several.
        skip_rows: How many rows directly under a spreadsheet's header are not tables, such as a row of units.
        language: The language of the texts to read from WebNLG, such as "ru".
        revision: The branch, tag or commit of a data set on the Hub.

    Example:
        >>> lamp = {"name": "Alva lamp", "cost": 31.2, "description": "The Alva lamp."}
        >>> row = load_tables([lamp], ignore_columns=["cost"])[0]
        >>> row["table"], row["references"]
        ([{'slot': 'name', 'value': 'Alva lamp', 'row': 1}], ['The Alva lamp.'])
    """
    roles = {"context_columns": context_columns, "reward_columns": reward_columns, "ignore_columns": ignore_columns}
    columns = read_roles(text_column, aliases, required_columns=required_columns, **roles)
    options = ReadOptions(encoding, sheet, skip_rows, language, revision)
    examples = read_examples(source, columns, purpose="train", **vars(options))
    if not examples:
        raise InputError("there are no tables to load")
    text = Value("string")
    optional = {"subject": text, "role": text, "aliases": List(text), "contrary": List(text)}
    used = {key for example in examples for slot in example.table for key in slot}
    slot = {"slot": text, "value": text, "row": Value("int32")}
    slot |= {key: feature for key, feature in optional.items() if key in used}
    features = Features(id=text, table=List(slot), references=List(text), category=text)
    info = TablesInfo(columns=examples.columns, citation=as_note(examples.columns), features=features)
    dataset = Dataset.from_dict({name: [getattr(e, name) for e in examples] for name in features}, features, info)
    if any(example.feedback for example in examples):
        dataset = dataset.add_column(FEEDBACK_KEY, [example.feedback for example in examples])
    for name in dict.fromkeys(name for example in examples for name in example.extra if name not in features):
        try:
            dataset = dataset.add_column(name, [example.extra.get(name) for example in examples])
        except (TypeError, ValueError) as error:
            raise InputError(f"the column {name!r} mixes types ({error}); give it one type") from error
    return dataset
