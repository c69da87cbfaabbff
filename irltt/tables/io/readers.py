"""Read examples from files and from Python objects: one at a time with their faults, or all at once."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from irltt.errors import InputError, located
from irltt.tables.columns import Columns, Examples
from irltt.tables.example import Example, column_key
from irltt.tables.io.corpora import as_canonical, has_a_row_per_reference
from irltt.tables.io.sources import Item, Source, numbered, open_source
from irltt.tables.io.spreadsheet import Row
from irltt.tables.records import (
    added_by_generate,
    as_text,
    as_texts,
    is_canonical,
    require_column,
    to_example,
)

_SLOT_COLUMNS = ("slot", "attribute", "property", "field", "key")


@dataclass
class Entry:
    """A table of the input, or the reason why it could not be read."""

    id: str
    place: str
    example: Example | None = None
    error: str | None = None
    rows: list[Row] = field(default_factory=list)  # its rows, if it is from a spreadsheet


class Reader:
    """Iterate over it once. `columns` must fit the input; what `saved` says of columns that it lacks is passed over."""

    def __init__(
        self,
        source: Any,
        columns: Columns | None = None,
        *,
        saved: Columns | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> None:
        self.name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
        self.source = open_source(self.name, encoding, sheet) if self.name else Source(_python_items(source))
        self.given = columns or Columns()
        self.columns = (saved or Columns()).updated(Columns.carried_by(source)).updated(self.given)
        self._names: dict[str, None] = dict.fromkeys(self.source.sheet.names if self.source.sheet else [])
        if self.source.sheet:
            with located(self.name):
                if self.given.text_column and not self._is_long_form(self._names):
                    require_column(self.given.text_column, self._names)
                self.columns.find_texts(list(self._names))

    def __iter__(self) -> Iterator[Entry]:
        items = iter(self.source.items)
        head = list(islice(items, 1))
        first = head[0].record if head and isinstance(head[0].record, Mapping) else {}
        if self._is_long_form(first):
            yield from (self._long_form_entry(key, group) for key, group in self._by_id(chain(head, items)).items())
        else:
            entries = (self._entry(item, str(index)) for index, item in enumerate(chain(head, items)))
            yield from _by_table(entries) if has_a_row_per_reference(first) else _with_repeats_merged(entries)
        if self.name and not head:
            raise InputError(f"{self.name}: holds no tables")
        with located(self.name or "the tables"):
            if self.given.text_column:
                require_column(self.given.text_column, self._names)
            self.given.check_against(self._names)

    @property
    def text_columns(self) -> list[str]:
        """A spreadsheet's columns of descriptions."""
        return self.columns.find_texts(self.source.sheet.names if self.source.sheet else [])

    def _entry(self, item: Item, default_id: str) -> Entry:
        entry = Entry(default_id, item.place, rows=[item.row] if item.row else [])
        try:
            if isinstance(item.record, InputError):
                raise item.record
            example = item.record
            if not isinstance(example, Example):
                record = self.columns.without_ignored(as_canonical(item.record), self._names)
                example = to_example(record, default_id, self.columns.find_texts)
            self._names |= dict.fromkeys([*(slot["slot"] for slot in example.table), *example.extra])
            entry.id, entry.example = example.id, self.columns.apply(example)
        except InputError as error:
            entry.error = str(error)
        return entry

    def _is_long_form(self, record: Any) -> bool:
        """With a column named `slot`, always. With one such as `property`, unless there are further columns."""
        if not isinstance(record, Mapping) or is_canonical(record):
            return False
        names = list(_lower_keys(record))
        others = {*_other_columns(names)} - {name for name in names if self.columns.find_texts([name])}
        slot_columns = [name for name in names if name in _SLOT_COLUMNS]
        return {"id", "value"} <= set(names) and len(slot_columns) == 1 and (slot_columns == ["slot"] or not others)

    def _by_id(self, items: Iterable[Item]) -> dict[str, list[Item]]:
        groups: dict[str, list[Item]] = {}
        key = ""
        for item in items:
            if self._is_long_form(item.record):
                key = as_text(_lower_keys(item.record)["id"]) or key  # people often type an id only once
            elif not isinstance(item.record, InputError):
                item = item._replace(record=InputError("expected id, slot and value, as in the first row"))
            groups.setdefault(key, []).append(item)
        return groups

    def _long_form_entry(self, key: str, items: list[Item]) -> Entry:
        """The reference is in a column of its own, or in a row whose slot is named as such a column would be."""
        record: Any = next((item.record for item in items if isinstance(item.record, InputError)), None)
        try:
            record = record or self._long_form_record(key, [_lower_keys(item.record) for item in items])
        except InputError as error:
            record = error
        entry = self._entry(Item(items[0].place, record), key)
        entry.rows = [item.row for item in items if item.row]
        return entry

    def _long_form_record(self, key: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
        slots = [row | {"slot": next(as_text(row[name]) for name in _SLOT_COLUMNS if name in row)} for row in rows]
        further = {(name, as_text(row[name])): None for row in rows for name in _other_columns(list(row))}
        slots += [{"slot": name, "value": value} for name, value in further]
        self._names |= dict.fromkeys(names := [slot["slot"] for slot in slots])
        texts = self.columns.find_texts(names)
        return {
            "id": key,
            "table": [slot for slot in slots if slot["slot"] not in texts],
            "references": [text for slot in slots if slot["slot"] in texts for text in as_texts(slot["value"])],
            "category": rows[0].get("category"),
        }


def read_examples(source: Any, columns: Columns | None = None, **options: Any) -> Examples:
    """`source` is a file, a name on the Hub, one record, or an iterable of records such as a `datasets.Dataset`."""
    reader = Reader(source, columns, **options)
    examples = Examples([], reader.columns)
    for entry in reader:
        if entry.example is None:
            raise InputError(f"{entry.place}: {entry.error}")
        examples.append(entry.example)
    return examples


def is_one_table(source: Any) -> bool:
    """Whether `source` is a single record or a bare list of slots, and not a collection of them."""
    if isinstance(source, list | tuple) and source:
        return all(
            isinstance(item, Mapping) and {"slot", "value"} <= item.keys() and "id" not in item for item in source
        )
    return isinstance(source, Mapping)


def _python_items(source: Any) -> Iterator[Item]:
    if isinstance(source, Mapping) and any(hasattr(split, "column_names") for split in source.values()):
        raise InputError(f"got the splits {', '.join(source)}; pass one of them")
    if hasattr(source, "iterrows"):  # iterating over a DataFrame gives its column names
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    if not isinstance(source, Iterable):
        raise InputError(f"expected a file name, a table or a list of tables, got {type(source).__name__}")
    return numbered([source] if is_one_table(source) else source)


def _lower_keys(record: Mapping[str, Any]) -> dict[str, Any]:
    return {column_key(str(name)): value for name, value in record.items()}


def _other_columns(names: list[str]) -> list[str]:
    """Those of a long-form file that are not part of its structure. They hold references, or further slots."""
    own = ("", "id", "value", "row", "subject", "category", *_SLOT_COLUMNS, *map(column_key, added_by_generate(names)))
    return [name for name in names if name not in own]


def _merge(first: Entry, other: Entry) -> None:
    assert first.example
    assert other.example
    first.example.references += other.example.references
    first.rows += other.rows


def _same_table(first: Entry, other: Entry) -> bool:
    return bool(first.example and other.example and first.example.table == other.example.table)


def _by_table(entries: Iterable[Entry]) -> Iterator[Entry]:
    groups: dict[str, Entry] = {}
    for entry in entries:
        first = groups.setdefault(repr(entry.example.table) if entry.example else entry.place, entry)
        if first is not entry:
            _merge(first, entry)
        elif entry.example:
            entry.id = entry.example.id = str(len(groups) - 1)
    return iter(groups.values())


def _with_repeats_merged(entries: Iterable[Entry]) -> Iterator[Entry]:
    """In a spreadsheet, a row that repeats the id and the table above it is a further reference."""
    last = None
    for entry in entries:
        if last and entry.rows and entry.id == last.id and _same_table(last, entry):
            _merge(last, entry)
            continue
        if last:
            yield last
        last = entry
    if last:
        yield last
