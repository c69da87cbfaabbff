"""Read a file of generated texts, to score or check them."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from more_itertools import consume, ilen, rstrip

from irltt.errors import InputError
from irltt.tables.columns import NO_ROLES, Columns, Examples
from irltt.tables.io.added_columns import GENERATED_TEXT
from irltt.tables.io.files import encoding_of, read_lines
from irltt.tables.io.formats.items import Item, ReadOptions
from irltt.tables.io.formats.record_files import read_json_lines
from irltt.tables.io.readers import Reader
from irltt.tables.io.review import Outcome
from irltt.tables.markup import plain_texts

T = TypeVar("T")


def read_predictions(path: Path, expected: int, columns: Columns = NO_ROLES, **options: Any) -> list[str]:
    """Read `expected` texts. The other arguments are those of `iter_predictions`."""
    return [text for _, text in with_predictions(range(expected), iter_predictions(path, columns, **options), path)]


def iter_predictions(path: Path, columns: Columns = NO_ROLES, **options: Any) -> Iterator[str]:
    """Read texts from JSON Lines with "text", from a spreadsheet, or from a file with one text a line.

    `options` are the fields of `ReadOptions`, for a spreadsheet.
    """
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        texts = _from_sheet(Reader(path, saved=columns, drafts=True, **options))
    else:
        texts = read_lines(path, encoding := encoding_of(path))
        if path.suffix.lower() == ".jsonl" or re.match(r'\s*\{\s*"', next(read_lines(path, encoding), "")):
            texts = map(_text, read_json_lines(path, ReadOptions(encoding)))
    yield from texts


def with_predictions(tables: Iterable[T], texts: Iterator[str], path: Path) -> Iterator[tuple[T, str]]:
    """Pair each table with its text from the file `path`, which may have blank lines to spare at its end."""
    tables, paired = iter(tables), 0
    for table in tables:
        try:
            text = next(texts, None)
        except InputError:
            consume(tables)  # a fault in the tables comes first, as it may be the cause
            raise
        if text is None:
            raise _wrong_count(path, paired, paired + 1 + ilen(tables))
        paired += 1
        yield table, text
    if spare := ilen(rstrip(texts, lambda text: not text.strip())):
        raise _wrong_count(path, paired + spare, paired)


def _wrong_count(path: Path, texts: int, tables: int) -> InputError:
    return InputError(f"{path}: holds {texts} texts for {tables} tables; give one a table, in their order")


def read_descriptions(path: Path, examples: Examples, **options: Any) -> list[str]:
    """Read another system's text for each of `examples`. One that is written in HTML is read as its text."""
    texts = read_predictions(path, len(examples), examples.columns, **options)
    return [plain_texts([text], example.table)[0] for text, example in zip(texts, examples, strict=True)]


def _from_sheet(reader: Reader) -> Iterator[str]:
    sheet: Any = reader.sheet
    found = [
        sheet.names.index(name) for name in (GENERATED_TEXT, "output", *reader.reference_columns) if name in sheet.names
    ]
    if (column := sheet.added.get(GENERATED_TEXT, next(iter(found), None))) is None:
        raise InputError(f"{reader.name}: has no column of texts; name it text")
    return (_draft(entry.outcome) or entry.rows[0].text(column) for entry in reader)


def _draft(outcome: Outcome) -> str:
    """After several rounds, one row may have its text in `generated_text` and the next in the user's own column."""
    return next(chain(outcome.accepted, outcome.unreviewed, outcome.rejected, outcome.withdrawn), "")


def _text(item: Item) -> str:
    if isinstance(item.record, dict) and isinstance(text := item.record.get("text"), str):
        return text
    reason = item.record if isinstance(item.record, InputError) else 'expected a record with the string "text"'
    raise InputError(f"{item.place}: {reason}")
