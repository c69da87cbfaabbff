"""Read a file of texts to be scored."""

import re
from pathlib import Path

from irltt.errors import InputError, located
from irltt.tables.columns import Columns
from irltt.tables.io.files import encoding_of, read_lines
from irltt.tables.io.readers import Reader
from irltt.tables.io.sources import json_lines_items
from irltt.tables.records import GENERATED_TEXT


def read_predictions(path: Path, expected: int, columns: Columns | None = None) -> list[str]:
    """JSON Lines with "text"; a spreadsheet from `irltt generate` or E2E; or one text a line, which may be empty."""
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        texts = _from_sheet(Reader(path, saved=columns))
    else:
        texts = list(read_lines(path, encoding := encoding_of(path)))
        if path.suffix.lower() == ".jsonl" or re.match(r'\s*\{\s*"', "".join(texts[:1])):
            texts = [_text(item.place, item.record, "text") for item in json_lines_items(path, encoding)]
    while len(texts) > expected and not texts[-1].strip():
        texts.pop()
    if len(texts) != expected:
        raise InputError(f"{path}: holds {len(texts)} texts for {expected} tables; give one a table, in their order")
    return texts


def _from_sheet(reader: Reader) -> list[str]:
    names = reader.source.sheet.names if reader.source.sheet else []
    if not (found := [name for name in (GENERATED_TEXT, "output", *reader.text_columns) if name in names]):
        raise InputError(f"{reader.name}: has no column of texts; name it text")
    return ["".join(entry.rows[0].texts[names.index(found[0]) :][:1]) for entry in reader]


def _text(place: str, record: object, key: str) -> str:
    with located(place):
        if isinstance(record, InputError):
            raise record
        if not isinstance(record, dict) or not isinstance(record.get(key), str):
            raise InputError(f'expected a record with the string "{key}"')
    return record[key]
