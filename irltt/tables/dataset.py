"""`load_tables`: examples as a `datasets.Dataset`."""

from typing import Any

from datasets import Dataset, Features, List, Value

from irltt.errors import InputError
from irltt.tables.readers import read_examples


def load_tables(source: Any, *, text_column: str | None = None, encoding: str | None = None) -> Dataset:
    """Load tables and their descriptions, with the columns `id`, `table`, `references` and `category`.

    Args:
        source: A `.jsonl`, `.csv`, `.tsv` or WikiPerson `.pkl` file, a dict, a list of dicts, or a `Dataset`.
        text_column: The column with the descriptions, if it is not named text, description or reference.
        encoding: The file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    """
    examples = read_examples(source, text_column, encoding)
    if not examples:
        raise InputError("there are no tables to load")
    text = Value("string")
    slot = {"slot": text, "value": text, "row": Value("int32")}
    if any("subject" in item for example in examples for item in example.table):
        slot["subject"] = text
    features = Features(id=text, table=List(slot), references=List(text), category=text)
    columns = {name: [getattr(example, name) for example in examples] for name in features}
    dataset = Dataset.from_dict(columns, features=features)
    for name in dict.fromkeys(name for example in examples for name in example.extra):
        try:
            dataset = dataset.add_column(name, [example.extra.get(name) for example in examples])
        except (TypeError, ValueError) as error:
            raise InputError(f"the column {name!r} mixes types ({error}); give it one type") from error
    return dataset
