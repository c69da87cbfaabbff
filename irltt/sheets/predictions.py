"""Read a file of generated texts, to score or check them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from more_itertools import consume, ilen, rstrip

from irltt.errors import InputError
from irltt.sheets.own_columns import GENERATED_TEXT
from irltt.sheets.review import plain
from irltt.sheets.sheet import Sheet
from irltt.tables.columns import NO_ROLES, Columns, Examples
from irltt.tables.io.files import lines_of, read_text
from irltt.tables.io.formats.items import Item
from irltt.tables.io.formats.record_files import json_lines_in
from irltt.tables.markup import plain_texts

T = TypeVar("T")


def read_predictions(path: Path, expected: int, data: Sheet | None = None) -> list[str]:
    """Read `expected` texts. The other arguments are those of `iter_predictions`."""
    return [text for _, text in with_predictions(range(expected), iter_predictions(path, data), path)]


def iter_predictions(path: Path, data: Sheet | None = None) -> Iterator[str]:
    """Read texts from JSON Lines with "text", from a spreadsheet, or from a file with one text a line.

    `data` is the sheet that the texts describe. It may be this very file.
    """
    if data and data.grid and Path(data.name) == path:
        yield from _from_sheet(data)
    elif path.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        roles = Columns(data.columns.text_column) if data else NO_ROLES
        yield from _from_sheet(Sheet(path, saved=roles, purpose="as written"))
    elif re.match(r'\s*\{\s*"', text := read_text(path)) or path.suffix.lower() == ".jsonl":
        yield from map(_text, json_lines_in(text, path))
    else:
        yield from (line.rstrip("\r\n") for line in lines_of(text))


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


def read_descriptions(path: Path, examples: Examples, data: Sheet) -> list[str]:
    """Read another system's text for each of `examples`. One that is written in HTML is read as its text."""
    texts = read_predictions(path, len(examples), data)
    return [plain_texts([text], example.table)[0] for text, example in zip(texts, examples, strict=True)]


def _from_sheet(sheet: Sheet) -> Iterator[str]:
    """After several rounds, one row may have its draft in `generated_text` and the next in the user's own column."""
    names = sheet.grid.names if sheet.grid else []
    others = [name for name in (GENERATED_TEXT, "output") if name in names and GENERATED_TEXT not in sheet.own.names]
    if not (found := [*others, *sheet.reference_columns]) and GENERATED_TEXT not in sheet.own.names:
        raise InputError(f"{sheet.name}: has no column of texts; name it text")
    for entry in sheet:
        drafts = [draft.cell for draft in entry.review.drafts or (d for row in entry.review.rows for d in row.drafts)]
        yield plain(drafts, entry.cells)[0] if drafts else entry.rows[0].text(names.index(found[0])) if found else ""


def _text(item: Item) -> str:
    if isinstance(item.record, dict) and isinstance(text := item.record.get("text"), str):
        return text
    reason = item.record if isinstance(item.record, InputError) else 'expected a record with the string "text"'
    raise InputError(f"{item.place}: {reason}")
