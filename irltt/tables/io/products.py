"""Read a product from the rows of a Shopify export or from an item of a product feed.

Both mix what a description should tell with what only the shop's software needs. The patterns here sort the standard
columns, by their `column_key`. Any other column must be mentioned, and a role that the user gives always wins.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from irltt.errors import InputError
from irltt.tables.cells import as_text, as_texts
from irltt.tables.columns import SHOP_BODY, Columns
from irltt.tables.example import column_key
from irltt.tables.io.formats.items import Item, joined, record_or_error
from irltt.tables.io.formats.xml_files import FeedItem

_HANDLES = ("handle", "url handle")
_OPTION = re.compile(r"option\d (name|value)")
_DROPPED = re.compile(
    r"id|(url )?handle|body\W+html\W*|option\d (name|linked to)|status|gift card|cost per item|guid|updated|pubdate"
    r"|(seo|google shopping|included|custom label|published|inventory|variant inventory|unit price|shipping)\b.*"
    r"|(.* )?(image|link|url)s?( (src|position|alt text))?"
    r"|(variant )?(sku|barcodes?|taxable|tax code|requires shipping|fulfillment service|weight unit( for display)?)"
    r"|charge tax|tax\..*|continue selling.*|identifier exists|item group id|gtin|mpn|cost of goods sold|author\..*"
    r"|(ads|adwords) .*|(ex|in)cluded destination|.*\(product\.metafields\.(shopify--|mm-google-shopping|reviews).*"
)
_CONTEXT = re.compile(
    r"tags|(product |custom product |standardized product )?type|(google )?(product )?category|collection"
    r"|(variant )?compare.at price.*|price / .*|variant grams|weight value \(grams\)"
    r"|availability.*|condition|adult|age group|gender|sale price effective date|expiration date"
)


def is_product(record: Mapping[str, Any]) -> bool:
    """Tell whether the record is an item of a feed, or a row with Shopify's columns."""
    keys = {column_key(str(name)) for name in record}
    has_shop_columns = any(key in ("option1 value", "variant price") or SHOP_BODY.fullmatch(key) for key in keys)
    has_a_row_per_variant = has_shop_columns and not keys.isdisjoint(_HANDLES) and "variants" not in keys
    return has_a_row_per_variant or isinstance(record, FeedItem)


def join_variants(items: Iterable[Item], columns: Columns, seen: dict[str, None]) -> Iterator[Item]:
    """Yield a canonical record for each product, and add the names of all columns to `seen`.

    Shopify writes a row for each variant and each image, and the rows of one product share its handle.
    """
    groups: dict[object, list[Item]] = {}
    for item in items:
        if isinstance(item.record, Mapping):
            seen |= dict.fromkeys(map(str, item.record))
        groups.setdefault(item.cell(*_HANDLES) or object(), []).append(item)
    for group in groups.values():
        id = group[0].cell(*_HANDLES) or group[0].cell("id")
        record = record_or_error(_product, id, [item.record for item in group], columns)
        yield joined(group, record, id)


def _product(id: str, rows: list[Any], columns: Columns) -> dict[str, Any]:
    cells: dict[str, list[Any]] = {}
    for row in rows:
        if not isinstance(row, Mapping):
            raise row if isinstance(row, InputError) else InputError("expected a product, as in the first row")
        for name, cell in row.items():
            if columns.role_of(str(name)) != "ignore_columns":
                cells.setdefault(str(name), []).append(cell)
    texts = columns.reference_columns(list(cells))
    table = [slot for name in cells if name not in texts for slot in _slots(name, cells, columns)]
    return {"id": id, "table": table, "references": [text for name in texts for text in _distinct(cells[name])]}


def _slots(name: str, cells: dict[str, list[Any]], columns: Columns) -> list[dict[str, str]]:
    key = column_key(name)
    if columns.role_of(name):
        return [{"slot": name, "value": value} for value in _distinct(cells[name])]
    if _DROPPED.fullmatch(key):
        return []
    values = _distinct(cells[name])
    if _OPTION.fullmatch(key):  # "Option1 Name" says what the values of "Option1 Value" are, such as colours
        labels = [cells[other] for other in cells if column_key(other) == key.replace("value", "name")]
        name = next((label.lower() for column in labels for label in _distinct(column)), name)
        values = [value for value in values if value != "Default Title"]  # stands for "no options"
    role = {"role": "context"} if _CONTEXT.fullmatch(key) else {}
    return [{"slot": as_text(name), "value": value, **role} for value in values]


def _distinct(cells: list[Any]) -> list[str]:
    return list(dict.fromkeys(text for cell in cells for text in as_texts(cell)))
