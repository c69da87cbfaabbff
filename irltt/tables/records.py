"""Turn a record (a canonical example, or a flat row of named cells) into an `Example`."""

import json
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from irltt.errors import InputError, unknown
from irltt.tables.example import Example, Slot, Table

Cells = Sequence[tuple[str, Any]]

_REFERENCE_NAME = re.compile(r"(text|description|reference|ref)s?[ _-]?\d*")


def to_example(record: Any, default_id: str, text_column: str | None = None) -> Example:
    """`record` is a mapping, with or without a "table" key, or a bare list of slots."""
    if isinstance(record, list | tuple):
        record = {"table": record}
    if not isinstance(record, Mapping):
        raise InputError(f"expected a table such as {{'name': 'Ada'}}, got {type(record).__name__} {record!r:.40}")
    if isinstance(record.get("table"), list | tuple | Mapping):
        return _from_canonical(record, default_id, text_column)
    if "table" in record and "references" in record:
        raise InputError('"table" must be a list of slots such as {"slot": "name", "value": "Ada"}')
    return from_cells([(str(name), value) for name, value in record.items()], default_id, text_column)


def from_cells(cells: Cells, default_id: str, text_column: str | None = None) -> Example:
    """Every cell is a slot, except the id and the references."""
    texts = reference_columns([name for name, _ in cells], text_column)
    ids = [as_text(value) for name, value in cells if _key(name) == "id"]
    table = _table_of_cells([(name, value) for name, value in cells if name not in texts and _key(name) != "id"])
    references = [text for name, value in cells if name in texts for text in _texts(value)]
    return Example(next(filter(None, ids), default_id), _not_empty(table), references)


def reference_columns(names: Sequence[str], text_column: str | None) -> list[str]:
    """The columns that hold references: the one asked for, or `text`, `description` or `reference`, maybe numbered."""
    if text_column is not None:
        if found := [name for name in names if _key(name) == _key(text_column)]:
            return found
        raise unknown("text column", text_column, names)
    stems = {name: match[1] for name in names if (match := _REFERENCE_NAME.fullmatch(_key(name)))}
    # "ref" is a common name for a product code, so it counts only beside E2E's "mr".
    if "mr" not in map(_key, names):
        stems = {name: stem for name, stem in stems.items() if stem != "ref"}
    if len(set(stems.values())) > 1:
        listed = " and ".join(map(repr, stems))
        raise InputError(f"{listed} could each be the description; name one with --text-column (text_column)")
    return list(stems)


def as_text(value: Any) -> str:
    """A cell as a string; empty where there is no value."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, Mapping | list | tuple | set | bytes):
        raise InputError(f"a value must be text or a number, got {value!r:.40}; flatten nested records first")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if re.search("[\ud800-\udfff]", text):
        raise InputError(f"{text!r:.40} holds half of a surrogate pair, which is not text")
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n")).strip()


def _key(name: str) -> str:
    return name.strip().lower()


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    return list(filter(None, map(as_text, values)))


def _not_empty(table: Table) -> Table:
    if not table:
        raise InputError("the table is empty; give it at least one value, or remove it")
    return table


def _table_of_cells(cells: Iterable[tuple[str, Any]]) -> Table:
    filled = [(as_text(name), text) for name, value in cells for text in _texts(value)]
    return [Slot(slot=name, value=text, row=row) for row, (name, text) in enumerate(filled, 1)]


def _from_canonical(record: Mapping[str, Any], default_id: str, text_column: str | None) -> Example:
    given = record["table"]
    if isinstance(given, Mapping):
        table = _table_of_cells(given.items())
    else:
        table = [slot for row, item in enumerate(given, 1) if (slot := _slot(item, row))["value"]]
    if text_column is None and "references" in record:
        texts = ["references"]
    else:
        texts = reference_columns(list(record), text_column)
    taken = {"id", "table", "references", "category", *texts}
    return Example(
        id=as_text(record.get("id")) or default_id,
        table=_not_empty(table),
        references=[text for name in texts for text in _texts(record[name])],
        category=as_text(record.get("category")) or None,
        extra={name: value for name, value in record.items() if name not in taken},
    )


def _slot(item: Any, default_row: int) -> Slot:
    if isinstance(item, list | tuple) and len(item) in (2, 3):
        item = dict(zip(("slot", "value", "row"), item, strict=False))
    if not isinstance(item, Mapping) or "value" not in item or not as_text(item.get("slot")):
        raise InputError(f'a slot needs "slot" and "value", got {json.dumps(item, default=str):.80}')
    row = as_text(item.get("row")) or str(default_row)
    if not re.fullmatch(r"\d{1,9}(\.0)?", row):
        raise InputError(f'"row" must be a whole number, got {row!r:.40}')
    slot = Slot(slot=as_text(item["slot"]), value=as_text(item["value"]), row=int(float(row)))
    if subject := as_text(item.get("subject")):
        slot["subject"] = subject
    return slot
