"""Join the rows of a long-form source, which has a row for each slot, into one record for each table."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from irltt.errors import InputError
from irltt.tables.cells import as_text, as_texts
from irltt.tables.columns import Columns
from irltt.tables.example import column_key
from irltt.tables.io.formats.items import Item, joined, record_or_error
from irltt.tables.records import is_canonical

_SLOT_COLUMNS = ("slot", "attribute", "property", "field", "key")


def is_long_form(record: Any, columns: Columns) -> bool:
    """Tell whether the record has `id`, `slot` and `value`. A synonym for `slot` counts only without other columns."""
    if not isinstance(record, Mapping) or is_canonical(record):
        return False
    names = list(_normalised(record))
    others = [name for name in _other_columns(names) if not columns.reference_columns([name])]
    slot_columns = [name for name in names if name in _SLOT_COLUMNS]
    return {"id", "value"} <= set(names) and len(slot_columns) == 1 and (slot_columns == ["slot"] or not others)


def join_rows(items: Iterable[Item], columns: Columns, seen: dict[str, None]) -> Iterator[Item]:
    """Yield the canonical record of each id's rows, and add the names of all slots to `seen`."""
    groups: dict[str, list[Item]] = {}
    key = ""
    for item in items:
        key = item.cell("id") or key  # people often type an id only once
        if not isinstance(item.record, InputError) and not is_long_form(item.record, columns):
            item = item._replace(record=InputError("expected id, slot and value, as in the first row"))
        groups.setdefault(key, []).append(item)
    for key, group in groups.items():
        record = record_or_error(_record, key, [item.record for item in group], columns, seen)
        yield joined(group, record, key)


def _record(key: str, records: list[Any], columns: Columns, seen: dict[str, None]) -> dict[str, Any]:
    """The reference is in a column of its own, or in a row whose slot is named like such a column."""
    if errors := [record for record in records if isinstance(record, InputError)]:
        raise errors[0]
    rows = list(map(_normalised, records))
    for row in rows:
        as_text(row["id"])  # raises an error for an id that is no text
    slots = [row | {"slot": next(as_text(row[name]) for name in _SLOT_COLUMNS if name in row)} for row in rows]
    further = {(name, as_text(row[name])): None for row in rows for name in _other_columns(list(row))}
    slots += [{"slot": name, "value": value} for name, value in further]
    seen |= dict.fromkeys(names := [slot["slot"] for slot in slots])
    texts = set(columns.reference_columns(names))
    return {
        "id": key,
        "table": [slot for slot in slots if slot["slot"] not in texts],
        "references": [text for slot in slots if slot["slot"] in texts for text in as_texts(slot["value"])],
        "category": rows[0].get("category"),
    }


def _normalised(record: Mapping[str, Any]) -> dict[str, Any]:
    return {column_key(str(name)): value for name, value in record.items()}


def _other_columns(names: list[str]) -> list[str]:
    """Pick the columns that are not part of the long form itself. They hold references, or further slots."""
    own = ("", "id", "value", "row", "subject", "category", *_SLOT_COLUMNS)
    return [name for name in names if name not in own]
