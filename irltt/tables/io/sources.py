"""Choose the reader for a source, which is a file, a folder, a name on the Hub or a Python object."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.tables.io.files import check_size
from irltt.tables.io.formats import corpus_files, csv_files, record_files, workbook, xml_files
from irltt.tables.io.formats.items import Item, ReadOptions, Records, numbered
from irltt.tables.io.hub import is_hub_name, read_hub

READERS: dict[str, Callable[[Path, ReadOptions], Iterable[Item]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), csv_files.read_csv),
    **dict.fromkeys((".xlsx", ".xlsm"), workbook.read_xlsx),
    **dict.fromkeys((".jsonl", ".ndjson"), record_files.read_json_lines),
    ".json": record_files.read_json,
    ".parquet": record_files.read_parquet,
    **dict.fromkeys((".xml", ".rss", ".atom"), xml_files.read_xml),
    ".box": corpus_files.read_wikibio,
    ".pkl": corpus_files.read_wikiperson,
}
_FORMATS = ".csv, .tsv, .xlsx, .json, .jsonl, .parquet, .xml (WebNLG or a feed), WikiBio's .box and WikiPerson's .pkl"


def open_source(source: Any, options: ReadOptions) -> Iterable[Item]:
    """Read `source` once, and return records that can be gone through many times. A spreadsheet's are a `Grid`."""
    items = _opened(source, options)
    return list(items) if isinstance(items, Iterator) else items


def _opened(source: Any, options: ReadOptions) -> Iterable[Item]:
    if type(options.skip_rows) is not int or not 0 <= options.skip_rows <= 1000:
        raise InputError(f"--skip-rows (skip_rows) must be a whole number from 0 to 1000, got {options.skip_rows!r}")
    if not isinstance(source, str | os.PathLike) or not (name := os.fspath(source)):
        return _read_objects(source)
    if is_hub_name(name):
        return read_hub(name, options)
    path = Path(name).expanduser()
    check_size(path)
    read = xml_files.read_xml if path.is_dir() else READERS.get(path.suffix.lower())
    if read is None:
        raise InputError(f"{path}: unknown kind of file; irltt reads {_FORMATS}")
    return read(path, options)


def is_one_table(source: Any) -> bool:
    """Tell whether `source` is a single record or a bare list of slots, and not a collection of them."""
    if isinstance(source, list | tuple) and source:
        return all(isinstance(s, Mapping) and "slot" in s and "value" in s and "id" not in s for s in source)
    return isinstance(source, Mapping)


def _read_objects(source: Any) -> Iterable[Item]:
    if isinstance(source, Mapping) and any(hasattr(split, "column_names") for split in source.values()):
        raise InputError(f"got the splits {', '.join(source)}; pass one of them")
    if hasattr(source, "iterrows"):  # iterating over a DataFrame gives its column names
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    if not isinstance(source, Iterable):
        raise InputError(f"expected a file name, a table or a list of tables, got {type(source).__name__}")
    records = [source] if is_one_table(source) else list(source) if isinstance(source, Iterator) else source
    return Records(lambda: numbered(records))
