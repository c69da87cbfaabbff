"""Read a multi-label ARFF file, dense or sparse."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import arff

from irltt.errors import InputError, check_known, reading
from irltt.tables.io.files import read_bytes, read_text


def read_arff(path: Path, encoding: str | None, labels: Collection[str] | None) -> Iterator[dict[str, Any]]:
    """Yield a record with `features` and `labels` for each row. By default the file says which are the labels."""
    text = read_text(path, encoding)
    with reading(path.name, "ARFF"):
        content = arff.loads(text, return_type=arff.LOD if re.search(r"^[ \t]*\{", text, re.MULTILINE) else arff.DENSE)
    names, kinds = zip(*content["attributes"], strict=True)
    stated = _label_names(path, content["relation"], names)
    if not (labels := set(labels or stated)):
        raise InputError(
            f"does not say which attributes are labels; list them in `labels`, or in Mulan's {path.stem}.xml beside it"
        )
    has_labels = not labels.isdisjoint(names)  # a file to predict on may have no label attributes at all
    check_known("label attribute", labels if has_labels else (), names)
    # String attributes are not features, and neither are the file's labels that the task does not use.
    skipped = {name for name, kind in content["attributes"] if kind == "STRING"} | set(stated) - labels
    # A sparse row leaves out a nominal attribute that has its first value.
    usual = {column: kind[0] for column, kind in enumerate(kinds) if isinstance(kind, list) and kind[0] != "0"}
    for row in content["data"]:
        cells = usual | row if isinstance(row, dict) else dict(enumerate(row))
        given = {names[column]: value for column, value in cells.items() if value not in (0, "0")}
        own = {name: given.pop(name) for name in list(given) if name in labels}
        if wrong := [name for name, value in own.items() if value not in (1, "1", None)]:
            raise InputError(f"the label {wrong[0]!r} must be 0, 1 or ?, got {own[wrong[0]]!r}")
        features = [_feature(name, value) for name, value in given.items() if value is not None and name not in skipped]
        yield {"features": dict(features), "labels": list(own) if has_labels and None not in own.values() else None}


def _feature(name: str, value: Any) -> tuple[str, float]:
    """Return a feature's name and number. A nominal value becomes an indicator, such as `coat=red`."""
    return (name if value == "1" else f"{name}={value}", 1.0) if isinstance(value, str) else (name, value)


def _label_names(path: Path, relation: str, names: tuple[str, ...]) -> Collection[str]:
    """Return the labels that MEKA's `-C n` in the relation's name marks, or that Mulan's XML file lists."""
    if count := re.search(r"-C\s+(-?\d+)", relation):
        return names[: int(count[1])] if int(count[1]) > 0 else names[int(count[1]) :]
    for file in sorted(path.parent.glob("*.xml"), key=lambda file: -len(file.stem)):
        if path.stem.startswith(file.stem):
            with reading(file, "XML"):
                root = ElementTree.fromstring(read_bytes(file))
                return [label.attrib["name"] for label in root.iterfind(".//{*}label")]
    return ()
