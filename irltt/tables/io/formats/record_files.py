"""Read the formats that hold records already: JSON Lines, JSON and Parquet."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from irltt.errors import InputError, located, reading
from irltt.tables.columns import is_reference_name
from irltt.tables.io.files import lines_of, parse_json, read_bytes, read_text
from irltt.tables.io.formats.items import Item, ReadOptions, Records, numbered, record_or_error
from irltt.tables.io.notes import note

LOGIC_NLG = (
    "is in the form of LogicNLG or Logic2Text, whose sentences draw conclusions from a whole grid of rows; irltt "
    "cannot describe that kind of data, only tables whose values a text tells"
)


def read_json_lines(path: Path, options: ReadOptions) -> Records:
    return json_lines_in(read_text(path, options.encoding), path)


def json_lines_in(text: str, path: Path) -> Records:
    """Read a record from each line that is not blank."""

    def parse() -> Iterator[Item]:
        lines = ((number, line.rstrip("\r\n")) for number, line in enumerate(lines_of(text), 1) if line.strip())
        return (Item(f"{path}, line {number}", record_or_error(parse_json, line)) for number, line in lines)

    return Records(parse)


def read_json(path: Path, options: ReadOptions) -> Iterable[Item]:
    """Read a list of records, one record, records by their id, or a wrapper such as {"products": [...]}."""
    text = read_text(path, options.encoding)
    if re.match(r"\s*\{[^\r\n]*\}[^\S\r\n]*[\r\n]\s*\{", text):  # `datasets` writes JSON Lines into files named .json
        return json_lines_in(text, path)
    with located(str(path)):
        content = parse_json(text)
    return numbered(content if isinstance(content, list) else _unwrapped(content, path), f"{path}, ")


def _unwrapped(content: Any, path: Path) -> list[Any]:
    if not isinstance(content, dict) or "table" in content:
        return [content]
    if content and all(key.endswith(".csv") and isinstance(item, list) for key, item in content.items()):
        raise InputError(f"{path}: {LOGIC_NLG}")
    lists = [key for key, item in content.items() if _is_list_of_records(item)]
    if lists == ["entries"] and _is_webnlg(content["entries"][0]):
        raise InputError(f"{path}: is WebNLG's JSON; name its XML files, which hold the same entries")
    if any(map(is_reference_name, content)):  # the description of one table, or of a whole catalogue
        described = [key for key in lists if any(is_reference_name(name) for item in content[key] for name in item)]
        if lists and not described:
            note(path, f"is read as one table; if {lists[0]!r} holds the tables, save that list alone")
        if not (lists := described):
            return [content]
    elif not lists:
        _note_lists_further_in(content, path)
        if len(content) > 1 and all(isinstance(item, dict) for item in content.values()):
            return [{"id": key, **record} for key, record in content.items()]
    if len(lists) > 1:
        listed = ", ".join(map(repr, lists))
        raise InputError(f"{path}: holds the lists {listed}; save one, or put the one record in [ ]")
    if lists and len(content) > 1:
        note(path, f"reading the tables under {lists[0]!r}, and nothing beside it; put one table in [ ]")
    return content[lists[0]] if lists else [content]


def _note_lists_further_in(content: dict[str, Any], path: Path) -> None:
    """A service may wrap its records twice, as in {"status": "ok", "data": {"products": [...]}}."""
    parts = {key: part for key, part in content.items() if isinstance(part, dict)}
    if len(parts) > 1 and set.intersection(*map(set, parts.values())):  # records by their id have a key in common
        return
    lists = (f"{key}.{name}" for key, part in parts.items() for name in part if _is_list_of_records(part[name]))
    if found := next(lists, None):
        note(path, f"{found!r} is read as part of one table; if it holds the tables, save that list alone")


def _is_webnlg(entry: dict[str, Any]) -> bool:
    return any(isinstance(part, dict) and "modifiedtripleset" in part for part in entry.values())


def _is_list_of_records(item: Any) -> bool:
    return isinstance(item, list) and set(map(type, item)) == {dict}


def read_parquet(path: Path, options: ReadOptions) -> Records:
    """Read a record from each row, a batch at a time."""
    from pyarrow import BufferReader, parquet  # slow to import

    data = read_bytes(path)

    def parse() -> Iterator[Item]:
        with reading(path, "a Parquet file"), parquet.ParquetFile(BufferReader(data)) as file:
            records = (record for batch in file.iter_batches(1024) for record in batch.to_pylist())
            for item in numbered(records, f"{path}, "):
                item.record.pop("__index_level_0__", None)  # pandas' row numbers
                yield item

    return Records(parse)
