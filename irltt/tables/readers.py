"""Read examples from files and from Python objects."""

import io
import json
import os
import pickle
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from irltt.errors import InputError, located
from irltt.tables.example import Example
from irltt.tables.files import parse_json_lines, read_bytes, read_text
from irltt.tables.records import from_cells, reference_columns, to_example
from irltt.tables.spreadsheet import Row, parse_csv

_E2E_SLOT = re.compile(r"\s*([^\[\],]+)\[([^\[\]]*)\]\s*(?:,|$)")


def read_examples(source: Any, text_column: str | None = None, encoding: str | None = None) -> list[Example]:
    """`source` is a path, one record, or an iterable of records such as a `datasets.Dataset`."""
    if not isinstance(source, str | os.PathLike):
        return _from_records(source, text_column)
    path = Path(source).expanduser()
    examples = _from_file(path, text_column, encoding)
    if not examples:
        raise InputError(f"{path}: holds no tables")
    return examples


def is_one_table(source: Any) -> bool:
    """Whether `source` is a single record or a bare list of slots, and not a collection of them."""
    if isinstance(source, list | tuple) and source:
        return all(isinstance(item, Mapping) and {"slot", "value"} <= item.keys() for item in source)
    return isinstance(source, Mapping)


def _from_records(source: Any, text_column: str | None) -> list[Example]:
    if isinstance(source, Mapping) and any(hasattr(split, "column_names") for split in source.values()):
        raise InputError(f"got the splits {', '.join(source)}; pass one of them")
    if hasattr(source, "iterrows"):
        source = source.to_dict("records")  # iterating over a DataFrame gives its column names
    if not isinstance(source, Iterable):
        raise InputError(f"expected a file name, a table or a list of tables, got {type(source).__name__}")
    examples = []
    for index, record in enumerate([source] if is_one_table(source) else source):
        if not isinstance(record, Example):
            with located(f"example {index}"):
                record = to_example(record, str(index), text_column)
        examples.append(record)
    return examples


def _from_file(path: Path, text_column: str | None, encoding: str | None) -> list[Example]:
    suffix = path.suffix.lower()
    if suffix == ".pkl":
        return _read_wikiperson(path)
    if suffix in (".jsonl", ".ndjson"):
        return _read_json_lines(path, text_column, encoding)
    if suffix in (".csv", ".tsv"):
        return _read_csv(path, text_column, encoding)
    problem = "unknown kind of file" if path.exists() else "No such file or directory"
    raise InputError(f"{path}: {problem}; irltt reads .jsonl, .csv, .tsv and WikiPerson's .pkl files")


def _read_json_lines(path: Path, text_column: str | None, encoding: str | None) -> list[Example]:
    examples: list[Example] = []
    for place, record in parse_json_lines(read_text(path, encoding), path):
        with located(place):
            example = to_example(record, str(len(examples)), text_column)
        example.extra = json.loads(json.dumps(example.extra, default=float))  # rewards get floats, not Decimals
        examples.append(example)
    return examples


def _read_csv(path: Path, text_column: str | None, encoding: str | None) -> list[Example]:
    header, rows = parse_csv(read_text(path, encoding), path)
    with located(str(path)):
        texts = reference_columns(header, text_column)
    if [name for name in header if name not in texts] == ["mr"]:
        return _group_e2e(header.index("mr"), rows, path)
    examples: dict[tuple[str, str], Example] = {}
    for index, (line, cells) in enumerate(rows):
        with located(f"{path}, line {line}"):
            example = from_cells(list(zip(header, cells, strict=True)), str(index), text_column)
        # Rows that repeat an id and its table are further references of that table.
        first = examples.setdefault((example.id, repr(example.table)), example)
        if first is not example:
            first.references += example.references
    return list(examples.values())


def _group_e2e(column: int, rows: list[Row], path: Path) -> list[Example]:
    """E2E has a row for each reference, and its table in the column `mr`."""
    examples: dict[str, Example] = {}
    for line, cells in rows:
        mr = cells.pop(column)
        with located(f"{path}, line {line}"):
            if _E2E_SLOT.sub("", mr):
                raise InputError(f"expected 'slot[value], slot[value]' in the column mr, got {mr!r:.60}")
            example = to_example({"table": _E2E_SLOT.findall(mr), "references": cells}, str(len(examples)))
        first = examples.setdefault(repr(example.table), example)
        if first is not example:
            first.references += example.references
    return list(examples.values())


class _PlainUnpickler(pickle.Unpickler):
    """Builds lists, dicts, strings and numbers. Without globals a pickle cannot run code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, and only plain lists and dicts are read")


def _read_wikiperson(path: Path) -> list[Example]:
    content = read_bytes(path)
    try:
        data = _PlainUnpickler(io.BytesIO(content)).load()
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"{path}: refused as a pickle: {error}") from error
    try:
        pairs = [(table, " ".join(units)) for table, units in zip(data["source"], data["target"], strict=True)]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: expected a dict with the lists 'source' and 'target', of one length") from error
    with located(str(path)):
        return _from_records([{"table": table, "references": [text]} for table, text in pairs], None)
