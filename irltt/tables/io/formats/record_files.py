"""Read the formats that hold records already: JSON Lines, JSON and Parquet."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from irltt.errors import InputError, located, reading
from irltt.tables.columns import is_reference_name
from irltt.tables.io.files import encoding_of, parse_json, read_lines, read_text
from irltt.tables.io.formats.items import Item, ReadOptions, numbered, record_or_error

logger = logging.getLogger(__name__)


def read_json_lines(path: Path, options: ReadOptions) -> Iterator[Item]:
    """Read a record from each line that is not blank."""
    lines = enumerate(read_lines(path, encoding_of(path, options.encoding)), 1)
    return (Item(f"{path}, line {number}", record_or_error(parse_json, line)) for number, line in lines if line.strip())


def read_json(path: Path, options: ReadOptions) -> Iterator[Item]:
    """Read a list of records, one record, records by their id, or a wrapper such as {"products": [...]}."""
    text = read_text(path, options.encoding)
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):  # `datasets` writes JSON Lines into files named .json
        return read_json_lines(path, options)
    with located(str(path)):
        content = parse_json(text)
    return numbered(content if isinstance(content, list) else _unwrapped(content, path), f"{path}, ")


def _unwrapped(content: Any, path: Path) -> list[Any]:
    if not isinstance(content, dict) or "table" in content or any(map(is_reference_name, content)):
        return [content]
    if len(content) > 1 and all(isinstance(item, dict) for item in content.values()):
        return [{"id": key, **record} for key, record in content.items()]
    lists = [key for key, item in content.items() if isinstance(item, list) and set(map(type, item)) == {dict}]
    if len(lists) > 1:
        listed = ", ".join(map(repr, lists))
        raise InputError(f"{path}: holds the lists {listed}; save one, or put the one record in [ ]")
    if lists and len(content) > 1:
        logger.warning("%s: reading the tables under %r, and nothing beside it", path, lists[0])
    return content[lists[0]] if lists else [content]


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Item]:
    """Read a record from each row, a batch at a time."""
    from pyarrow import parquet  # slow to import

    with reading(path, "a Parquet file"), parquet.ParquetFile(path) as file:
        records = (record for batch in file.iter_batches(1024) for record in batch.to_pylist())
        for item in numbered(records, f"{path}, "):
            item.record.pop("__index_level_0__", None)  # pandas' row numbers
            yield item
