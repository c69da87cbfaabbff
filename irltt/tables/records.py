"""Build an `Example` from a record, which is canonical (it has a "table") or a flat or nested dict of cells."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from irltt.errors import InputError
from irltt.tables.cells import TypedNumber, as_text, as_texts
from irltt.tables.columns import NO_ROLES, Columns
from irltt.tables.example import FEEDBACK_KEY, Example, Feedback, Slot, Table, column_key
from irltt.tables.limits import MAX_NESTING, MAX_SLOTS
from irltt.tables.markup import plain_texts
from irltt.tables.tokens import joined_if_tokens

_name_of = lru_cache(4096, typed=True)(as_text)  # the same few names come with every row


def to_example(record: Any, default_id: str, columns: Columns = NO_ROLES) -> Example:
    """Build an example from a mapping or a bare list of slots. `columns` says which keys hold the references."""
    if isinstance(record, list | tuple):
        record = {"table": record}
    if not isinstance(record, Mapping):
        raise InputError(f"expected a table such as {{'name': 'Ada'}}, got {type(record).__name__} {record!r:.40}")
    if is_canonical(record):
        return _from_canonical(record, default_id, columns)
    if "table" in record and "references" in record:
        raise InputError('"table" must be a list of slots such as {"slot": "name", "value": "Ada"}')
    cells = {str(name): value for name, value in record.items()}
    texts = columns.reference_columns(list(cells))
    ids = [name for name in cells if column_key(name) == "id"]
    taken = {*texts, *ids}
    id = next(filter(None, (as_text(cells[name]) for name in ids)), default_id)
    if len(ids) > 1:
        _check_ids_agree({name: as_text(cells[name]) for name in ids if name.strip().lower() == "id"})
    table = _checked(_flatten({name: cells[name] for name in cells if name not in taken}))
    return Example(id, table, _references([cells[name] for name in texts], table))


def _check_ids_agree(ids: dict[str, str]) -> None:
    if len(set(ids.values()) - {""}) > 1:
        raise InputError(f"{' and '.join(map(repr, ids))} could each be the id; rename all but one")


def _references(cells: list[Any], table: Table) -> list[str]:
    texts = (text for cell in cells for text in joined_if_tokens(as_texts(cell)))
    return list(filter(None, plain_texts(texts, table)))


def is_canonical(record: Mapping[str, Any]) -> bool:
    """Tell whether the record keeps its slots under the key "table"."""
    return isinstance(record.get("table"), list | tuple | Mapping)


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
            yield {"slot": name, "value": text, "row": rows.setdefault(group or object(), len(rows) + 1)}


def _leaves(node: Any, name: str, group: object, depth: int) -> Iterator[tuple[str, Any, object]]:
    """Yield each value with its dotted name and a marker of the outermost list item that holds it, if any."""
    if depth > MAX_NESTING:
        raise InputError(f"the record is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(node, Mapping):
        for key, child in node.items():
            path = f"{name}.{_name_of(key)}" if name else _name_of(key)
            if type(child) is not str or depth == MAX_NESTING:
                yield from _leaves(child, path, group, depth + 1)
            elif child:  # a sheet's cell is spared a generator of its own
                yield path, child, group
    elif isinstance(node, list | tuple):
        for child in node:
            yield from _leaves(child, name, group or object(), depth + 1)
    else:
        yield name, node, group


def _from_canonical(record: Mapping[str, Any], default_id: str, columns: Columns) -> Example:
    given = record["table"]
    slots = _flatten(given) if isinstance(given, Mapping) else (_slot(item, row) for row, item in enumerate(given, 1))
    texts = ["references"] if "references" in record else columns.reference_columns(list(record))
    taken = {"id", "table", "references", "category", FEEDBACK_KEY, *texts}
    table = _checked(slot for slot in slots if slot["value"])
    return Example(
        id=as_text(record.get("id")) or default_id,
        table=table,
        references=_references([record.get(name) for name in texts], table),
        category=as_text(record.get("category")) or None,
        extra={name: with_floats(value) for name, value in record.items() if name not in taken},
        feedback=_feedback(record.get(FEEDBACK_KEY) or []),
    )


def _feedback(items: Any) -> list[Feedback]:
    try:
        return [Feedback(text=str(item["text"]), kind=str(item["kind"]), value=float(item["value"])) for item in items]
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f'"{FEEDBACK_KEY}" is damaged; restore it, or remove it') from error


def with_floats(value: Any, depth: int = 0) -> Any:
    """Turn typed numbers into floats, because rewards compute with the extra columns."""
    if depth > MAX_NESTING:
        raise InputError(f"the record is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, dict):
        return {key: with_floats(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [with_floats(item, depth + 1) for item in value]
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
    if slot.get("role", "context") not in ("context", "required"):
        raise InputError(f'a slot\'s "role" can only be "context" or "required", got {slot["role"]!r:.40}')
    return slot
