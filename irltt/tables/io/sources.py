"""Each kind of file, as a stream of records."""

import io
import logging
import pickle
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, NoReturn
from xml.etree import ElementTree

from irltt.errors import InputError, located, reading
from irltt.tables.io.files import check_size, encoding_of, parse_json, read_bytes, read_lines, read_text
from irltt.tables.io.spreadsheet import Row, Sheet, read_csv
from irltt.tables.records import reference_columns

logger = logging.getLogger(__name__)

_FORMATS = ".csv, .tsv, .xlsx, .json, .jsonl, .parquet, WebNLG's .xml, WikiBio's .box and WikiPerson's .pkl"
_HUB_NAME = re.compile(r"(?P<name>\w[\w.-]*/[\w-]+(?:\.\d[\w-]*)*)(?::(?P<config>[\w.-]+))?(?:@(?P<split>[\w.]+))?")


class Item(NamedTuple):
    place: str
    record: Any  # or the `InputError` that kept this one from being read
    row: Row | None = None


@dataclass
class Source:
    items: Iterable[Item]
    sheet: Sheet | None = None


def is_hub_name(name: str) -> bool:
    """`owner/name`, maybe with `:config` and `@split`, where no such local folder is."""
    return bool(_HUB_NAME.fullmatch(name)) and not Path(name).exists() and not Path(name).parent.exists()


def open_source(name: str, encoding: str | None = None, sheet: str | None = None) -> Source:
    if is_hub_name(name):
        return Source(_hub_dataset(name))
    path = Path(name).expanduser()
    check_size(path)
    suffix = path.suffix.lower()
    if path.is_dir():
        return Source(_webnlg_folder(path))
    if suffix in (".csv", ".tsv"):
        return _of_sheet(read_csv(path, encoding))
    if suffix in (".xlsx", ".xlsm"):
        from irltt.tables.io.workbook import read_xlsx  # openpyxl takes a moment to import

        return _of_sheet(read_xlsx(path, sheet))
    if suffix in (".jsonl", ".ndjson"):
        return Source(json_lines_items(path, encoding_of(path, encoding)))
    if suffix == ".json":
        return Source(_json(path, encoding))
    if reader := {".parquet": _parquet, ".xml": _webnlg, ".box": _wikibio, ".pkl": _wikiperson}.get(suffix):
        return Source(reader(path))
    raise InputError(f"{path}: unknown kind of file; irltt reads {_FORMATS}")


def numbered(records: Iterable[Any], prefix: str = "") -> Iterator[Item]:
    return (Item(f"{prefix}example {index}", record) for index, record in enumerate(records))


def _attempt(read: Any, raw: Any) -> Any:
    try:
        return read(raw)
    except InputError as error:
        return error


def _of_sheet(sheet: Sheet) -> Source:
    return Source((Item(row.place, _attempt(sheet.record, row), row) for row in sheet.rows), sheet)


def json_lines_items(path: Path, encoding: str) -> Iterator[Item]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            yield Item(f"{path}, line {number}", _attempt(parse_json, line))


def _json(path: Path, encoding: str | None) -> Iterator[Item]:
    """A list of records; or one record; or records by their id; or a wrapper such as {"products": [...]}."""
    text = read_text(path, encoding)
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):  # JSON Lines under this name, as `datasets` writes it
        return json_lines_items(path, encoding_of(path, encoding))
    with located(str(path)):
        content = parse_json(text)
    return numbered(content if isinstance(content, list) else _unwrapped(content, path), f"{path}, ")


def _unwrapped(content: Any, path: Path) -> list[Any]:
    if not isinstance(content, dict) or "table" in content or any(reference_columns([name]) for name in content):
        return [content]
    if len(content) > 1 and all(isinstance(item, dict) for item in content.values()):
        return [{"id": key, **record} for key, record in content.items()]
    lists = [
        key
        for key, item in content.items()
        if isinstance(item, list) and item and all(isinstance(i, dict) for i in item)
    ]
    if len(lists) > 1:
        raise InputError(
            f"{path}: holds the lists {', '.join(map(repr, lists))}; save one, or put the one record in [ ]"
        )
    if lists and len(content) > 1:
        logger.warning("%s: reading the tables under %r, and nothing beside it", path, lists[0])
    return content[lists[0]] if lists else [content]


def _parquet(path: Path) -> Iterator[Item]:
    from pyarrow import parquet

    with reading(path, "a Parquet file"), parquet.ParquetFile(path) as file:
        records = (record for batch in file.iter_batches(1024) for record in batch.to_pylist())
        for item in numbered(records, f"{path}, "):
            item.record.pop("__index_level_0__", None)  # pandas' row numbers
            yield item


def _hub_dataset(name: str) -> Iterator[Item]:
    from datasets import load_dataset

    parts: Any = _HUB_NAME.fullmatch(name)
    with reading(name, "a local file, nor as a data set on the Hub"):
        splits = load_dataset(parts["name"], parts["config"])
    if (split := parts["split"] or (len(splits) == 1 and next(iter(splits)))) not in splits:
        raise InputError(
            f"{name}: has the splits {', '.join(splits)}; name one, as in {parts['name']}@{next(iter(splits))}"
        )
    return numbered(splits[split], f"{name}, ")


def _webnlg_folder(folder: Path) -> Iterator[Item]:
    if not (paths := sorted(folder.rglob("*.xml"))):
        raise InputError(f"{folder}: is a folder without WebNLG's .xml files; name a file")
    return (item for path in paths for item in _webnlg(path, path.relative_to(folder).with_suffix("").as_posix()))


def _webnlg(path: Path, name: str | None = None) -> Iterator[Item]:
    with reading(path, "XML"):
        entries = list(ElementTree.fromstring(read_bytes(path)).iter("entry"))
    for entry in entries:
        # Later releases put a text into an element of its own, and add other languages.
        lexes = [lex for lex in entry.iter("lex") if lex.get("lang", "en") == "en"]
        record = {
            "eid": f"{name or path.stem}/{entry.get('eid')}",  # an eid repeats across files
            "category": entry.get("category"),
            "modified_triple_sets": {"mtriple_set": [[triple.text for triple in entry.iter("mtriple")]]},
            "lex": {"text": [lex.findtext("text", lex.text) for lex in lexes]},
        }
        yield Item(f"{path}, entry {entry.get('eid')}", record)


def _wikibio(path: Path) -> Iterator[Item]:
    boxes, texts, ids = _lines(path), _wikibio_texts(path), _lines(path.with_suffix(".id"))
    if texts and len(texts) != len(boxes):
        raise InputError(f"{path}: has {len(boxes)} tables, and the files beside it {len(texts)} texts")
    for index, line in enumerate(boxes):
        cells: dict[str, list[str]] = {}
        for name, _, word in (token.partition(":") for token in line.split()):
            cells.setdefault(re.sub(r"_\d+$", "", name), []).append(word)
        table = {"column_header": list(cells), "content": list(map(" ".join, cells.values()))}
        record = {
            "input_text": {"table": table},
            "target_text": texts and texts[index],
            "id": ids[index:] and ids[index],
        }
        yield Item(f"{path}, line {index + 1}", {key: value or None for key, value in record.items()})


def _wikibio_texts(path: Path) -> list[str]:
    """`.summary` has a text a line. `.sent` has a sentence a line, and `.nb` says how many make each text."""
    sentences = iter(_lines(path.with_suffix(".sent")))
    with reading(path.with_suffix(".nb"), "a list of numbers"):
        joined = [" ".join(islice(sentences, int(count))) for count in _lines(path.with_suffix(".nb"))]
    return _lines(path.with_suffix(".summary")) or joined


def _lines(path: Path) -> list[str]:
    return list(read_lines(path, encoding_of(path))) if path.exists() else []


class _PlainUnpickler(pickle.Unpickler):
    """Builds lists, dicts, strings and numbers. Without globals a pickle cannot run code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, and only plain lists and dicts are read")


def _wikiperson(path: Path) -> Iterator[Item]:
    with reading(path, "a pickle of plain data"):
        data = _PlainUnpickler(io.BytesIO(read_bytes(path))).load()
    with reading(path, "a dict with the lists 'source' and 'target', of one length"):
        records = [
            {"table": table, "references": [" ".join(units)], "units": len(units)}
            for table, units in zip(data["source"], data["target"], strict=True)
        ]
        for record, entities in zip(records, data.get("ref_entities", []), strict=False):
            record["entities"] = entities
    return numbered(records, f"{path}, ")
