"""Read the formats that belong to one corpus each: WikiBio's .box and WikiPerson's pickle."""

import io
import pickle
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from irltt.errors import InputError, reading
from irltt.tables.io.files import read_bytes, read_lines
from irltt.tables.io.formats.items import Item, ReadOptions, numbered

_BRACKETS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}


def read_wikibio(path: Path, options: ReadOptions) -> Iterator[Item]:
    """Read WikiBio's infoboxes, with their texts and ids from the files beside them."""
    boxes, texts, ids = _lines(path), _wikibio_texts(path), iter(_lines(path.with_suffix(".id")))
    while len(boxes) > len(texts) and not boxes[-1].strip():
        boxes.pop()
    if texts and len(texts) != len(boxes):
        raise InputError(f"{path}: has {len(boxes)} tables, and the files beside it {len(texts)} texts")
    for index, line in enumerate(boxes):
        words: dict[str, list[str]] = {}
        for name, _, word in (token.partition(":") for token in line.split()):
            words.setdefault(re.sub(r"_\d+$", "", name), []).append(word)
        cells = [(name, " ".join(value)) for name, value in words.items()]
        yield Item(f"{path}, line {index + 1}", wikibio_record(next(ids, None), cells, texts[index] if texts else ""))


def wikibio_record(id: Any, cells: Iterable[tuple[str, str]], text: str) -> dict[str, Any]:
    """Build a canonical record from WikiBio's tokens, in which a bracket is `-lrb-` and an empty cell is `<none>`."""
    return {"id": id, "table": [(slot, _unescaped(value)) for slot, value in cells], "references": [_unescaped(text)]}


def _unescaped(text: str) -> str:
    return " ".join(_BRACKETS.get(word, word) for word in text.split() if word != "<none>")


def _wikibio_texts(path: Path) -> list[str]:
    """A line of `.summary` is a text. A line of `.sent` is a sentence, and `.nb` counts the sentences of each text."""
    sentences = iter(_lines(path.with_suffix(".sent")))
    with reading(path.with_suffix(".nb"), "a list of numbers"):
        joined = [" ".join(islice(sentences, int(count))) for count in _lines(path.with_suffix(".nb"))]
    return _lines(path.with_suffix(".summary")) or joined


def _lines(path: Path) -> list[str]:
    return list(read_lines(path)) if path.exists() else []


class _PlainUnpickler(pickle.Unpickler):
    """Builds only lists, dicts, strings and numbers. It refuses every global, so a pickle cannot run code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, and only plain lists and dicts are read")


def read_wikiperson(path: Path, options: ReadOptions) -> Iterator[Item]:
    """Read one of WikiPerson's `*_P.pkl` files."""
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
