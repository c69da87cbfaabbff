"""Read examples from files and from Python objects: one at a time with their faults, or all at once."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from irltt.errors import InputError, located
from irltt.tables.columns import Columns, Examples
from irltt.tables.corpora import as_canonical, has_a_row_per_reference
from irltt.tables.example import Example, column_key
from irltt.tables.records import as_text, as_texts, is_canonical, reference_columns, require_column, to_example
from irltt.tables.sources import Item, Source, numbered, open_source
from irltt.tables.spreadsheet import Row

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
                self._check_names()
                reference_columns(list(self._names), self._text_column(self._names))

    def __iter__(self) -> Iterator[Entry]:
        items = iter(self.source.items)
        head = list(islice(items, 1))
        first = head[0].record if head and isinstance(head[0].record, Mapping) else {}
        if _is_long_form(first):
            yield from (self._long_form_entry(key, group) for key, group in _by_id(chain(head, items)).items())
        else:
            entries = (self._entry(item, str(index)) for index, item in enumerate(chain(head, items)))
            yield from _by_table(entries) if has_a_row_per_reference(first) else _with_repeats_merged(entries)
        if self.name and not head:
            raise InputError(f"{self.name}: holds no tables")
        with located(self.name or "the tables"):
            self._check_names(every=True)

    @property
    def text_columns(self) -> list[str]:
        """A spreadsheet's columns of descriptions."""
        names = self.source.sheet.names if self.source.sheet else []
        return reference_columns(names, self._text_column(names))

    def _check_names(self, every: bool = False) -> None:
        if self.given.text_column and (every or not _is_long_form(self._names)):
            require_column(self.given.text_column, self._names)
        if every:
            self.given.check_against(self._names)

    def _text_column(self, record: Any) -> str | None:
        name = self.columns.text_column
        return name if self.given.text_column or (name and reference_columns(list(map(str, record)), name)) else None

    def _entry(self, item: Item, default_id: str) -> Entry:
        entry = Entry(default_id, item.place, rows=[item.row] if item.row else [])
        try:
            if isinstance(item.record, InputError):
                raise item.record
            example = item.record
            if not isinstance(example, Example):
                record = as_canonical(item.record)
                names = record if isinstance(record, Mapping) else ()
                self._names |= dict.fromkeys(map(str, names))
                example = to_example(record, default_id, self._text_column(names))
            self._names |= dict.fromkeys([*(slot["slot"] for slot in example.table), *example.extra])
            entry.id, entry.example = example.id, self.columns.apply(example)
        except InputError as error:
            entry.error = str(error)
        return entry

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
        cells = [*((slot["slot"], slot["value"]) for slot in slots), *(cell for row in rows for cell in row.items())]
        self._names |= dict.fromkeys(names := [name for name, _ in cells])
        texts = reference_columns(names, self._text_column(names))
        return {
            "id": key,
            "table": [slot for slot in slots if slot["slot"] not in texts],
            "references": list(
                dict.fromkeys(text for name, value in cells if name in texts for text in as_texts(value))
            ),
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


def _is_long_form(record: Mapping[str, Any]) -> bool:
    """Whether the columns are id, slot and value, with none beside them that would be lost."""
    names = set(_lower_keys(record)) - {"", "row", "subject", "category"}
    slot_columns = names.intersection(_SLOT_COLUMNS)
    return {"id", "value"} <= names and len(slot_columns) == 1 and len(names) <= 4 and not is_canonical(record)


def _by_id(items: Iterable[Item]) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    key = ""
    for item in items:
        if not isinstance(item.record, InputError):
            if not isinstance(item.record, Mapping) or not _is_long_form(item.record):
                item = item._replace(record=InputError("expected id, slot and value, as in the first row"))
            else:
                key = as_text(_lower_keys(item.record)["id"]) or key  # people often type an id only once
        groups.setdefault(key, []).append(item)
    return groups


def _merge(first: Entry, other: Entry) -> None:
    assert first.example
    assert other.example
    first.example.references += other.example.references
    first.rows += other.rows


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
        if (
            last
            and last.example
            and entry.example
            and entry.rows
            and (last.id, last.example.table) == (entry.id, entry.example.table)
        ):
            _merge(last, entry)
            continue
        if last:
            yield last
        last = entry
    if last:
        yield last
