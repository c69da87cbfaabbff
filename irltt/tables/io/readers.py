"""Read a source into examples, either one at a time with each one's error, or all at once."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import chain, groupby, islice
from typing import Any

from irltt.errors import InputError, located
from irltt.tables.columns import NO_ROLES, Columns, Examples
from irltt.tables.example import Example
from irltt.tables.io.corpora import as_canonical, has_a_row_per_reference
from irltt.tables.io.formats.items import Item, ReadOptions, Row, record_or_error
from irltt.tables.io.formats.spreadsheet import Sheet
from irltt.tables.io.long_form import is_long_form, join_rows
from irltt.tables.io.roles import roles_of
from irltt.tables.io.sources import open_source
from irltt.tables.records import to_example


@dataclass
class Entry:
    """The outcome of reading one table: its example, or the reason why it could not be read."""

    id: str
    place: str
    rows: list[Row]  # empty unless it is from a spreadsheet
    example: Example | None = None
    error: str | None = None


class Reader:
    """Reads a source one table at a time, and goes on past a bad table. It can be iterated over once.

    Args:
        source: A path, a name on the Hub, one record, or an iterable of records such as a `datasets.Dataset`.
        columns: The roles that the user gives. Every column that they name must be in the source.
        saved: The roles that a model remembers. They may name columns that the source lacks, and `columns` wins.
        options: The fields of `ReadOptions`.
    """

    def __init__(self, source: Any, columns: Columns = NO_ROLES, *, saved: Columns = NO_ROLES, **options: Any) -> None:
        self.name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
        self._items = open_source(source, ReadOptions(**options))
        self.sheet = self._items if isinstance(self._items, Sheet) else None
        self.header = self.sheet.names if self.sheet else []
        self.columns = saved.updated(roles_of(source)).updated(columns)
        self._given = columns
        self._seen = dict.fromkeys(self.header)  # the names of all columns so far, as an ordered set
        with located(self.name):  # a fault in a spreadsheet's header shows before any row is read
            if self.sheet and not is_long_form(self._seen, self.columns):
                columns.check_text_column(self._seen)
            self.reference_columns = self.columns.reference_columns(self.header)

    def __iter__(self) -> Iterator[Entry]:
        rest = iter(self._items)
        head = list(islice(rest, 1))
        if self.name and not head:
            raise InputError(f"{self.name}: holds no tables")
        first = head[0].record if head and isinstance(head[0].record, Mapping) else {}
        items = chain(head, rest)
        if is_long_form(first, self.columns):
            yield from (self._entry(item, key) for key, item in join_rows(items, self.columns, self._seen))
        else:
            entries = (self._entry(item, str(index)) for index, item in enumerate(items))
            yield from _merge_equal_tables(entries) if has_a_row_per_reference(first) else _merge_repeats(entries)
        with located(self.name or "the tables"):
            self._given.check_text_column(self._seen)
            self._given.check_roles(self._seen)

    def _entry(self, item: Item, default_id: str) -> Entry:
        example = record_or_error(self._example, item.record, default_id)
        if isinstance(example, InputError):
            return Entry(default_id, item.place, list(item.rows), error=str(example))
        return Entry(example.id, item.place, list(item.rows), example)

    def _example(self, record: Any, default_id: str) -> Example:
        """Take one record through the steps that follow its format's reader."""
        if isinstance(record, InputError):
            raise record
        example = record
        if not isinstance(record, Example):
            record = self.columns.without_ignored(as_canonical(record), self._seen)
            example = to_example(record, default_id, self.columns)
        self._seen |= dict.fromkeys([*(slot["slot"] for slot in example.table), *example.extra])
        return self.columns.apply(example)


def read_examples(source: Any, columns: Columns = NO_ROLES, **options: Any) -> Examples:
    """Read all the tables of a source, and stop at the first bad one. The arguments are those of `Reader`."""
    reader = Reader(source, columns, **options)
    examples = Examples([], reader.columns)
    for entry in reader:
        if entry.example is None:
            raise InputError(f"{entry.place}: {entry.error}")
        examples.append(entry.example)
    return examples


def _merge_equal_tables(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Join all the entries that have the same table, wherever they stand, and number the results anew."""
    groups: dict[str, Entry] = {}
    for entry in entries:
        first = groups.setdefault(repr(entry.example.table) if entry.example else entry.place, entry)
        if first is not entry:
            _merge(first, entry)
        elif entry.example:
            entry.id = entry.example.id = str(len(groups) - 1)
    return iter(groups.values())


def _merge_repeats(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Take a spreadsheet's row that repeats the id and the table of the row above it as a further reference."""
    runs = groupby(entries, lambda entry: (entry.id, entry.example.table) if entry.rows and entry.example else object())
    return (reduce(_merge, run) for _, run in runs)


def _merge(first: Entry, other: Entry) -> Entry:
    if first.example and other.example:
        first.example.references += other.example.references
    first.rows += other.rows
    return first
