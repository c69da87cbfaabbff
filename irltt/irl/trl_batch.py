"""Turn the batch that one of TRL's trainers passes to a reward function into texts that a `RewardSet` can score."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from torch import Tensor

from irltt.errors import InputError, located, unknown
from irltt.rewards.reward_set import Completion, RewardSet
from irltt.tables.example import Example, Table
from irltt.tables.io.formats.items import record_or_error
from irltt.tables.prompts import as_table, demonstrations, last_words
from irltt.tables.records import to_example


def samples_of(
    rows: list[tuple[Any, Any, list[int]]], columns: Mapping[str, list[Any]], rewards: RewardSet, column: str | None
) -> list[Completion]:
    """`rows` holds each sample's prompt, completion and ids, and `columns` the data set's other cells for it."""
    rewards.columns = list(columns)
    records = (
        {name: values[row] for name, values in columns.items()} | {"prompt": rows[row][0]} for row in range(len(rows))
    )
    return [
        Completion(example, last_words(completion), ids, str(_plain(prompt)), example.references, (prompt, completion))
        for example, (prompt, completion, ids) in zip(examples_of(records, rewards, column), rows, strict=True)
    ]


def group_key(sample: Completion) -> str:
    """Name a sample's prompt, alike in every process. Not every trainer puts a row's images into its prompt."""
    images = [_plain(cell) for name in ("image", "images") if (cell := sample.example.extra.get(name)) is not None]
    return repr((sample.prompt, sample.references, *images))


def prompt_as_table(prompt: Any) -> Table:
    return as_table(repr(_plain(prompt)))


def _plain(value: Any) -> Any:
    """Replace each image by a digest of its pixels. Its `repr` holds its address, and an array's leaves pixels out."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, str | int | float | None):
        return value
    pixels = value.cpu().double().numpy() if isinstance(value, Tensor) else value
    if hasattr(pixels, "tobytes"):
        return getattr(pixels, "shape", None) or pixels.size, hashlib.sha256(pixels.tobytes()).hexdigest()
    return re.sub(r" at 0x\w+", "", repr(value))


def examples_of(records: Iterable[Mapping[str, Any]], rewards: RewardSet, column: str | None) -> Iterator[Example]:
    """Read rows of TRL's data set. The demonstrations in `column` become their references."""
    for number, record in enumerate(records):
        # A column named "table" may hold anything, which is a mistake only if a reward needs it to be a table.
        example = record_or_error(to_example, {"table": record.get("table"), "references": []}, "")
        if (is_no_table := isinstance(example, InputError)) and rewards.needing_tables:
            cure = f"in the column 'table', {example}" if "table" in record else "give the data set a column 'table'"
            raise InputError(f"the reward {rewards.needing_tables[0]!r} reads tables; {cure}")
        table = prompt_as_table(record["prompt"]) if is_no_table else example.table
        yield Example(str(record.get("id", number)), table, _references(record, rewards, column), extra=dict(record))


def _references(record: Mapping[str, Any], rewards: RewardSet, column: str | None) -> list[str]:
    if (name := column or "references") in record and (
        column or rewards.needing_references or rewards.uses_house_style
    ):
        with located(f"the column {name!r}"):
            return demonstrations(record[name])
    if column:
        raise unknown("demonstration_column", name, record)
    for needing in rewards.needing_references:
        raise InputError(f"the reward {needing!r} needs the data set to have a column 'references'")
    return []
