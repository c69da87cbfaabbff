"""Read recipes and rules as YAML 1.2, in which `no` is a word, `1e-3` is a number, and a repeated key is an error."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from irltt.errors import InputError
from irltt.tables.io.files import read_text


def read_document(path: Path, expected: str) -> dict[str, Any]:
    """Read a YAML file that must hold a mapping. `expected` describes that mapping in the error message."""
    document = parse_yaml(read_text(path), str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected {expected}")
    return document


def parse_yaml(text: str, place: str) -> Any:
    """Parse YAML text. `place` is the file or the flag that it came from, which an error message names."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{place}{line}: not valid YAML: {getattr(error, 'problem', error)}") from error
