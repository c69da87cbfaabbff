"""Turn the batch that one of TRL's trainers passes to a reward function into texts that a `RewardSet` can score."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from irltt.errors import InputError, located, unknown
from irltt.rewards.reward_set import Completion, RewardSet
from irltt.tables.example import Example
from irltt.tables.io.formats.items import record_or_error
from irltt.tables.prompts import as_table, completion_for, demonstrations, last_words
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
        Completion(example, last_words(completion), ids, str(prompt), example.references, (prompt, completion))
        for example, (prompt, completion, ids) in zip(examples_of(records, rewards, column), rows, strict=True)
    ]


def examples_of(records: Iterable[Mapping[str, Any]], rewards: RewardSet, column: str | None) -> Iterator[Example]:
    """Read rows of TRL's data set. The demonstrations in `column` become their references."""
    for number, record in enumerate(records):
        # A column named "table" may hold anything, which is a mistake only if a reward needs it to be a table.
        example = record_or_error(to_example, {"table": record.get("table"), "references": []}, "")
        if (is_no_table := isinstance(example, InputError)) and rewards.needing_tables:
            cure = f"in the column 'table', {example}" if "table" in record else "give the data set a column 'table'"
            raise InputError(f"the reward {rewards.needing_tables[0]!r} reads tables; {cure}")
        table = as_table(repr(record["prompt"])) if is_no_table else example.table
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


def expert_beside(sample: Completion, turn: int, tokenizer: Any) -> Completion:
    """Return a demonstration for the sample's prompt, as if it had been sampled. Several of them take turns."""
    prompt, text = sample.as_given[0], sample.references[turn % len(sample.references)]
    ids = [*tokenizer(text=text, add_special_tokens=False)["input_ids"], tokenizer.eos_token_id] if tokenizer else []
    return replace(sample, text=text, ids=ids, as_given=(prompt, completion_for(prompt, text)))
