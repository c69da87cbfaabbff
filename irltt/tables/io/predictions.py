"""Read a file of generated texts, to score or check them."""

import re
from pathlib import Path

from irltt.errors import InputError
from irltt.tables.columns import GENERATED_TEXT, NO_ROLES, Columns
from irltt.tables.io.files import encoding_of, read_lines
from irltt.tables.io.formats.items import Item, ReadOptions
from irltt.tables.io.formats.record_files import read_json_lines
from irltt.tables.io.readers import Reader


def read_predictions(path: Path, expected: int, columns: Columns = NO_ROLES) -> list[str]:
    """Read `expected` texts from JSON Lines with "text", from a spreadsheet, or from a file with one text a line."""
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        texts = _from_sheet(Reader(path, saved=columns))
    else:
        texts = list(read_lines(path, encoding := encoding_of(path)))
        if path.suffix.lower() == ".jsonl" or re.match(r'\s*\{\s*"', "".join(texts[:1])):
            texts = [_text(item) for item in read_json_lines(path, ReadOptions(encoding))]
    while len(texts) > expected and not texts[-1].strip():
        texts.pop()
    if len(texts) != expected:
        raise InputError(f"{path}: holds {len(texts)} texts for {expected} tables; give one a table, in their order")
    return texts


def _from_sheet(reader: Reader) -> list[str]:
    if not (found := [name for name in (GENERATED_TEXT, "output", *reader.reference_columns) if name in reader.header]):
        raise InputError(f"{reader.name}: has no column of texts; name it text")
    column = reader.header.index(found[0])
    return ["".join(entry.rows[0].texts[column : column + 1]) for entry in reader]  # a row may end before the column


def _text(item: Item) -> str:
    if isinstance(item.record, dict) and isinstance(text := item.record.get("text"), str):
        return text
    reason = item.record if isinstance(item.record, InputError) else 'expected a record with the string "text"'
    raise InputError(f"{item.place}: {reason}")
