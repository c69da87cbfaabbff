"""Read a file of generated texts, to score or check them."""

import re
from itertools import chain
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.tables.columns import NO_ROLES, Columns, Examples
from irltt.tables.io.added_columns import GENERATED_TEXT
from irltt.tables.io.files import encoding_of, read_lines
from irltt.tables.io.formats.items import Item, ReadOptions
from irltt.tables.io.formats.record_files import read_json_lines
from irltt.tables.io.readers import Reader
from irltt.tables.io.review import Outcome
from irltt.tables.markup import plain_texts


def read_predictions(path: Path, expected: int, columns: Columns = NO_ROLES, **options: Any) -> list[str]:
    """Read `expected` texts from JSON Lines with "text", from a spreadsheet, or from a file with one text a line.

    `options` are the fields of `ReadOptions`, for a spreadsheet.
    """
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        texts = _from_sheet(Reader(path, saved=columns, drafts=True, **options))
    else:
        texts = list(read_lines(path, encoding := encoding_of(path)))
        if path.suffix.lower() == ".jsonl" or re.match(r'\s*\{\s*"', "".join(texts[:1])):
            texts = [_text(item) for item in read_json_lines(path, ReadOptions(encoding))]
    while len(texts) > expected and not texts[-1].strip():
        texts.pop()
    if len(texts) != expected:
        raise InputError(f"{path}: holds {len(texts)} texts for {expected} tables; give one a table, in their order")
    return texts


def read_descriptions(path: Path, examples: Examples, **options: Any) -> list[str]:
    """Read another system's text for each of `examples`. One that is written in HTML is read as its text."""
    texts = read_predictions(path, len(examples), examples.columns, **options)
    return [plain_texts([text], example.table)[0] for text, example in zip(texts, examples, strict=True)]


def _from_sheet(reader: Reader) -> list[str]:
    sheet: Any = reader.sheet
    found = [
        sheet.names.index(name) for name in (GENERATED_TEXT, "output", *reader.reference_columns) if name in sheet.names
    ]
    if (column := sheet.added.get(GENERATED_TEXT, next(iter(found), None))) is None:
        raise InputError(f"{reader.name}: has no column of texts; name it text")
    return [_draft(entry.outcome) or entry.rows[0].text(column) for entry in reader]


def _draft(outcome: Outcome) -> str:
    """After several rounds, one row may have its text in `generated_text` and the next in the user's own column."""
    return next(chain(outcome.accepted, outcome.unreviewed, outcome.rejected, outcome.withdrawn), "")


def _text(item: Item) -> str:
    if isinstance(item.record, dict) and isinstance(text := item.record.get("text"), str):
        return text
    reason = item.record if isinstance(item.record, InputError) else 'expected a record with the string "text"'
    raise InputError(f"{item.place}: {reason}")
