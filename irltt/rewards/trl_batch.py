"""Turn the batch that one of TRL's trainers passes to a reward function into texts that a `RewardSet` can score."""

from dataclasses import replace
from typing import Any

from irltt.errors import InputError, located, unknown
from irltt.rewards.reward_set import Completion, RewardSet
from irltt.rewards.specs import is_built_in, reads_tables
from irltt.tables.example import Example, Table
from irltt.tables.prompts import as_table, completion_for, demonstrations, last_words
from irltt.tables.records import to_example

Columns = dict[str, list[Any]]  # the data set's other columns, with an entry for each completion


def samples_of(
    rows: list[tuple[Any, Any, list[int]]], columns: Columns, rewards: RewardSet, demonstration_column: str | None
) -> list[Completion]:
    """`rows` holds each sample's prompt, completion and ids. A prompt's demonstrations become its references."""
    tables, references = _tables(columns, rewards), _references(columns, rewards, demonstration_column)
    samples = []
    for row, (prompt, completion, ids) in enumerate(rows):
        cells = {name: values[row] for name, values in columns.items()}
        table, own = tables[row] if tables else as_table(repr(prompt)), references[row] if references else []
        example = Example(str(cells.get("id", row)), table, own, extra=cells)
        samples.append(Completion(example, last_words(completion), ids, str(prompt), own, (prompt, completion)))
    return samples


def expert_beside(sample: Completion, turn: int, tokenizer: Any) -> Completion:
    """Return a demonstration for the sample's prompt, as if it had been sampled. Several of them take turns."""
    prompt, text = sample.as_given[0], sample.references[turn % len(sample.references)]
    ids = [*tokenizer(text=text, add_special_tokens=False)["input_ids"], tokenizer.eos_token_id] if tokenizer else []
    return replace(sample, text=text, ids=ids, as_given=(prompt, completion_for(prompt, text)))


def _tables(columns: Columns, rewards: RewardSet) -> list[Table]:
    """A column named "table" may hold anything, so it is read only if a reward asks for tables."""
    readers = [name for name, reward in rewards.rewards.items() if reads_tables(reward)]
    if readers and "table" in columns:
        with located("the column 'table'"):
            return [to_example({"table": table, "references": []}, "").table for table in columns["table"]]
    for name in readers:
        if is_built_in(rewards.rewards[name]):
            raise InputError(f"the reward {name!r} reads tables; give the data set a column 'table'")
    return []


def _references(columns: Columns, rewards: RewardSet, demonstration_column: str | None) -> list[list[str]]:
    if demonstration_column is None and not rewards.needing_references:
        return []
    if (name := demonstration_column or "references") in columns:
        with located(f"the column {name!r}"):
            return list(map(demonstrations, columns[name]))
    if demonstration_column:
        raise unknown("demonstration_column", name, columns)
    raise InputError(f"the reward {rewards.needing_references[0]!r} needs the data set to have a column 'references'")
