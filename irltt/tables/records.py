"""Turn a record (a canonical example, or a row of named cells, flat or nested) into an `Example`."""

import datetime
import itertools
import json
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from irltt.errors import InputError, unknown
from irltt.tables.example import Example, Slot, Table, column_key
from irltt.tables.io.files import TypedNumber
from irltt.tables.limits import MAX_CELL_CHARACTERS, MAX_NESTING, MAX_SLOTS

# What `irltt generate` adds to a spreadsheet. Where its three checks are all there, none of these is a slot.
GENERATED_TEXT = "generated_text"
CHECK_COLUMNS = ("missing", "unsupported", "problems", "error")

FindTexts = Callable[[Sequence[str]], list[str]]  # which of these columns hold references

_REFERENCE_NAME = re.compile(r"(text|description|reference)s?[ -]?\d*")


def to_example(record: Any, default_id: str, find_texts: FindTexts | None = None) -> Example:
    """`record` is a mapping, with or without a "table" key, or a bare list of slots."""
    find_texts = find_texts or reference_columns
    if isinstance(record, list | tuple):
        record = {"table": record}
    if not isinstance(record, Mapping):
        raise InputError(f"expected a table such as {{'name': 'Ada'}}, got {type(record).__name__} {record!r:.40}")
    if is_canonical(record):
        return _from_canonical(record, default_id, find_texts)
    if "table" in record and "references" in record:
        raise InputError('"table" must be a list of slots such as {"slot": "name", "value": "Ada"}')
    cells = {str(name): value for name, value in record.items()}
    texts = find_texts(list(cells))
    ids = [name for name in cells if column_key(name) == "id"]
    added = added_by_generate(cells)
    return Example(
        id=next(filter(None, (as_text(cells[name]) for name in ids)), default_id),
        table=_checked(_flatten({name: cells[name] for name in cells if name not in (*texts, *ids, *added)})),
        references=[text for name in texts for text in as_texts(cells[name])],
    )


def added_by_generate(names: Collection[str]) -> tuple[str, ...]:
    return (GENERATED_TEXT, *CHECK_COLUMNS) if all(name in names for name in CHECK_COLUMNS[:3]) else ()


def is_canonical(record: Mapping[str, Any]) -> bool:
    return isinstance(record.get("table"), list | tuple | Mapping)


def reference_columns(names: Sequence[str], text_column: str | None = None) -> list[str]:
    """The columns that hold references: the one asked for, or `text`, `description` or `reference`, maybe numbered."""
    if text_column is not None:
        return [name for name in names if column_key(name) == column_key(text_column)]
    stems = {name: match[1] for name in names if (match := _REFERENCE_NAME.fullmatch(column_key(name)))}
    if len(set(stems.values())) > 1:
        listed = " and ".join(map(repr, stems))
        raise InputError(f"{listed} could each be the description; name one with --text-column (text_column)")
    return list(stems)


def require_column(text_column: str, names: Iterable[str]) -> None:
    if not reference_columns(names := list(names), text_column):
        raise unknown("text column", text_column, names)


def as_text(value: Any) -> str:
    """A cell as a string; empty where there is no value."""
    text = value if type(value) is str else _spelt(value)
    if len(text) > MAX_CELL_CHARACTERS:
        raise InputError(f"a cell has {len(text):,} characters, and the limit is {MAX_CELL_CHARACTERS:,}")
    text = text.replace("\r\n", "\n").strip()
    if text.isascii():
        return text
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"{text!r:.40} holds half of a surrogate pair, which is not text")
    return unicodedata.normalize("NFC", text)


def _spelt(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, InputError):  # a cell that could not be read
        raise value
    if isinstance(value, float) and len(repr(value)) > 16 and abs(value) < 1e9 and float(np.float32(value)) == value:
        return str(np.float32(value))  # 19.99 from a float32 column, and not 19.989999771118164
    if isinstance(value, dict | list | tuple | set | bytes):
        raise InputError(f"expected text or a number, got {value!r:.40}")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return str(value).lower() if isinstance(value, bool) else str(value)


def as_texts(value: Any) -> list[str]:
    return list(filter(None, map(as_text, value if isinstance(value, list | tuple) else [value])))


def _checked(slots: Iterable[Slot]) -> Table:
    table = list(itertools.islice(slots, MAX_SLOTS + 1))
    if not table:
        raise InputError("the table is empty; give it at least one value, or remove it")
    if len(table) > MAX_SLOTS:
        raise InputError(f"the table has more slots than the limit of {MAX_SLOTS:,}")
    return table


def _flatten(cells: Mapping[str, Any]) -> Iterator[Slot]:
    """`{"maker": {"city": "Oslo"}}` gives the slot `maker.city`. The values of one record in a list share a row."""
    rows: dict[object, int] = {}
    for name, value, group in _leaves(cells, "", None, 0):
        if text := as_text(value):
            yield Slot(slot=name, value=text, row=rows.setdefault(group or object(), len(rows) + 1))


def _leaves(node: Any, name: str, group: object, depth: int) -> Iterator[tuple[str, Any, object]]:
    if depth > MAX_NESTING:
        raise InputError(f"the record is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(node, Mapping):
        for key, child in node.items():
            yield from _leaves(child, f"{name}.{as_text(key)}" if name else as_text(key), group, depth + 1)
    elif isinstance(node, list | tuple):
        for child in node:
            yield from _leaves(child, name, group or object(), depth + 1)
    else:
        yield name, node, group


def _from_canonical(record: Mapping[str, Any], default_id: str, find_texts: FindTexts) -> Example:
    given = record["table"]
    slots = _flatten(given) if isinstance(given, Mapping) else (_slot(item, row) for row, item in enumerate(given, 1))
    texts = ["references"] if "references" in record else find_texts(list(record))
    taken = {"id", "table", "references", "category", *texts}
    return Example(
        id=as_text(record.get("id")) or default_id,
        table=_checked(slot for slot in slots if slot["value"]),
        references=[text for name in texts for text in as_texts(record.get(name))],
        category=as_text(record.get("category")) or None,
        extra={name: _with_floats(value, 0) for name, value in record.items() if name not in taken},
    )


def _with_floats(value: Any, depth: int) -> Any:
    if depth > MAX_NESTING:
        raise InputError(f"the record is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, dict):
        return {key: _with_floats(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_floats(item, depth + 1) for item in value]
    return float(value) if isinstance(value, TypedNumber) else value


def _slot(item: Any, default_row: int) -> Slot:
    if isinstance(item, list | tuple) and len(item) in (2, 3):
        item = dict(zip(("slot", "value", "row"), item, strict=False))
    if not isinstance(item, Mapping) or "value" not in item or not as_text(item.get("slot")):
        raise InputError(f'a slot needs "slot" and "value", got {json.dumps(item, default=str):.80}')
    slot: Any = {"slot": as_text(item["slot"]), "value": as_text(item["value"]), "row": default_row}
    if row := as_text(item.get("row")):
        if not re.fullmatch(r"\d{1,9}(\.0)?", row):
            raise InputError(f'"row" must be a whole number, got {row!r:.40}')
        slot["row"] = int(float(row))
    for key, read in (("subject", as_text), ("role", as_text), ("aliases", as_texts), ("contrary", as_texts)):
        if key in item and (value := read(item[key])):
            slot[key] = value
    if slot.get("role", "context") != "context":
        raise InputError(f'a slot\'s "role" can only be "context", got {slot["role"]!r:.40}')
    return slot
