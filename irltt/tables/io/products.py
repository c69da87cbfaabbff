"""Read a product from a shop's export or feed: join its variants, name its options, and split packed attributes."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import accumulate
from typing import Any

from more_itertools import map_reduce

from irltt.errors import InputError
from irltt.tables.cells import as_text, as_texts
from irltt.tables.columns import Columns
from irltt.tables.example import column_key
from irltt.tables.io.formats.items import Item, joined, record_or_error
from irltt.tables.io.formats.xml_files import FeedItem
from irltt.tables.kinds import bookkeeping, is_listed, is_shop_export, is_subjects_name

_HANDLES, _PARENTS = ("handle", "url handle"), ("parent", "parent sku")
_VARIATIONS, _STORE_VIEW, _RELATIONSHIP = "configurable variations", "store view code", "relationship"
_OPTION = re.compile(r"((?:option|attribute|variation) ?\d+) value(?:s|\(s\))?")
_PAIR = re.compile(r"\w+=")
_PACKED = re.compile(r"(?:^|[,|])(\w+)=(.*?)(?=[,|]\w+=|$)", re.DOTALL)
_DECORATION = re.compile(r"^\*|^[Cc]:|\s*\*$|\s*\((?:x,y,z\.*|product\.metafields\.[^()]*)\)$")
_ROOT_CATEGORY = "Default Category"


def is_product(record: Mapping[str, Any]) -> bool:
    """Tell whether the record is an item of a feed, or a row of a shop's export."""
    is_flat = not any(isinstance(cell, Mapping) or name in ("variants", "table") for name, cell in record.items())
    return isinstance(record, FeedItem) or (
        is_flat and is_shop_export({str(name): str(record[name]) for name in record})
    )


def has_variants(names: Iterable[Any]) -> bool:
    """Tell whether an export with these columns may have several rows for one product."""
    keys = (*_handles(names := tuple(names)), *_PARENTS, _VARIATIONS, _STORE_VIEW, _RELATIONSHIP)
    return any(column_key(str(name)) in keys for name in names)


@lru_cache(256)
def _handles(names: tuple[Any, ...]) -> tuple[str, ...]:
    """Without variants, a column "handle" may well hold a door's."""
    return _HANDLES if any(is_listed(str(name), "shop_marks") for name in names) else _HANDLES[1:]


def _handle(item: Item) -> str:
    return item.cell(*_handles(tuple(item.cells or item.fields)))


def products(items: Iterable[Item], columns: Columns, hidden: Collection[str], are_joined: bool) -> Iterator[Item]:
    """Yield a canonical record for each product. Its first row is the one that takes the description."""
    for group in _groups(list(items)) if are_joined else ([item] for item in items):
        lead = group[0]
        id = _handle(lead) or lead.cell("id") or (lead.cell("sku") if are_joined else "")
        cells = record_or_error(_cells, group, columns)
        record = cells if isinstance(cells, InputError) else record_or_error(_product, id, cells, columns, hidden)
        yield joined(group, record, id)


def _groups(items: list[Item]) -> Iterator[list[Item]]:
    """A variant shares its product's handle, names it as its parent, is listed among its variations, or follows it."""
    skus = [item.cell("sku") for item in items]
    known = {f"id:{item.cell('id')}": sku or f"id:{item.cell('id')}" for item, sku in zip(items, skus, strict=True)}
    known |= {sku: sku for sku in skus if sku}
    parents = {
        value: sku
        for item, sku in zip(items, skus, strict=True)
        for name, value in _PACKED.findall(item.cell(_VARIATIONS))
        if name == "sku"
    }
    translated = {sku for item, sku in zip(items, skus, strict=True) if item.cell(_STORE_VIEW)}

    follows = [item.cell(_RELATIONSHIP).lower() == "variation" for item in items]  # as on eBay
    above = list(accumulate((0 if is_variant else row for row, is_variant in enumerate(follows)), max))

    def keys(row: int) -> tuple[object, bool]:
        """Give the row's product, and whether the row is only a variant of it."""
        item, sku = items[row], skus[row]
        if handle := _handle(item):
            return handle, not item.cell("title")
        if parent := parents.get(sku) or known.get(item.cell(*_PARENTS)):
            return parent, True
        if above[row] != row:
            return keys(above[row])[0], True
        own = sku or (item.cell("id") and f"id:{item.cell('id')}")
        return own if own in heads else row, bool(item.cell(_STORE_VIEW))

    heads = {*parents.values(), *translated, *(known.get(item.cell(*_PARENTS)) for item in items)} - {"", None}
    rows = [(*keys(row), item) for row, item in enumerate(items)]
    for group in map_reduce(rows, lambda row: row[0]).values():
        yield [item for _, _, item in sorted(group, key=lambda row: row[1])]


def _cells(group: list[Item], columns: Columns) -> dict[str, list[Any]]:
    """Gather each column's cells. A variant with a name and a description of its own adds only what varies."""
    cells: dict[str, list[Any]] = {}
    for number, item in enumerate(group):
        if not isinstance(row := item.record, Mapping):
            raise row if isinstance(row, InputError) else InputError("expected a product, as in the first row")
        is_whole = not number or bool(_handle(item))
        if not is_whole and item.cell(_STORE_VIEW):  # the same product in another language
            continue
        for name, cell in ((str(name), cell) for name, cell in row.items()):
            if columns.role_of(name) != "ignore_columns" and (is_whole or _varies(name, cell)):
                cells.setdefault(name, []).append(cell)
    return cells


def _varies(name: str, cell: Any) -> bool:
    return bool(cell) and (is_listed(name, "of_variants") or bool(_option(name)) or _is_packed(name, cell))


def _is_packed(name: str, cell: Any) -> bool:
    is_pairs = isinstance(cell, str) and bool(_PAIR.match(cell))
    return is_pairs and (column_key(name) == _VARIATIONS or not bookkeeping(name, (), True))


def _product(id: str, cells: dict[str, list[Any]], columns: Columns, hidden: Collection[str]) -> dict[str, Any]:
    texts = columns.reference_columns(list(cells))
    facts: dict[tuple[str, str], dict[str, str]] = {}
    for name in (name for name in cells if name not in texts):
        role = columns.role_of(name)
        if name in hidden or role == "reward_columns" or (role and bookkeeping(name, (), True) and not _option(name)):
            own = [(name, value) for value in _distinct(cells[name])]
        else:
            own = [] if column_key(name) == "id" else _facts(name, cells)
        given = {"role": role.removesuffix("_columns")} if role in ("required_columns", "context_columns") else {}
        facts |= {(slot, value): {"slot": slot, "value": value, **given} for slot, value in own}
    # A product with 2,000 variants has as many SKUs. One is enough to show that the column is there.
    by_name = map_reduce(facts.values(), lambda slot: slot["slot"])
    is_kept = {name: columns.role_of(name) or not bookkeeping(name, (), True) for name in by_name}
    table = [slot for name, slots in by_name.items() for slot in slots[: None if is_kept[name] else 1]]
    described = (text.replace("\\n", "\n") for name in texts for text in _distinct(cells[name]))  # as WooCommerce does
    return {"id": id, "table": table, "references": list(described)}


@lru_cache(4096)  # the same names come with every row
def _option(name: str) -> re.Match[str] | None:
    return _OPTION.fullmatch(column_key(name))


def _facts(name: str, cells: dict[str, list[Any]]) -> list[tuple[str, str]]:
    """Give the names and the values that one column holds."""
    values = _distinct(cells[name])
    if option := _option(name):  # "Option1 Name" says what the values of "Option1 Value" are, such as colours
        labels = (cells[other] for other in cells if column_key(other) == f"{option[1]} name")
        label = next((label.lower() for column in labels for label in _distinct(column)), option[1])
        is_one_cell = not column_key(name).endswith("value")
        values = [
            item.strip() for value in values for item in (re.split(r"(?<!\\),", value) if is_one_cell else [value])
        ]
        return [(label, value.replace("\\,", ",")) for value in values if value != "Default Title"]
    if values and all(_is_packed(name, value) for value in values):
        pairs = (pair for value in values for pair in _PACKED.findall(value))
        return [(key, item.strip('" ')) for key, listed in pairs for item in listed.split("|")]
    if any(value.startswith(_ROOT_CATEGORY) for value in values):
        values = [part for value in values for part in re.split("[,/]", value) if part != _ROOT_CATEGORY]
    plain = _DECORATION.sub("", name)
    keeps_its_name = bookkeeping(name, (), True) and not is_subjects_name(plain)
    return [(as_text(name if keeps_its_name else plain or name), value) for value in values]


def _distinct(cells: list[Any]) -> list[str]:
    return list(dict.fromkeys(text for cell in cells for text in as_texts(cell)))
