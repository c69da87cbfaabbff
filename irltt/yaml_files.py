"""Read the YAML of recipes and of rules."""

import re
from pathlib import Path
from typing import Any

import yaml

from irltt.errors import InputError
from irltt.tables.io.files import read_text

_BOOL = "tag:yaml.org,2002:bool"


class _Loader(yaml.SafeLoader):
    """PyYAML's safe loader with three changes: `no` is a word, `1e-3` is a number, and a repeated key is an error.

    A YAML 1.2 parser has all three, but it reads other values differently, such as `042` and `12:30`. That would
    change the settings of recipes that have already run, and their runs would no longer resume.
    """

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag != _BOOL]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(_BOOL, re.compile(r"(?i)^(true|false)$"), list("tTfF"))
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?[\d.]+[eE][-+]?\d+$"), list("-+.0123456789")
)


def read_document(path: Path, expected: str) -> dict[str, Any]:
    """Read a YAML file that must hold a mapping. `expected` describes that mapping in the error message."""
    document = parse_yaml(read_text(path), str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected {expected}")
    return document


def parse_yaml(text: str, place: str) -> Any:
    """Parse YAML text. `place` is the file or the flag that it came from, which an error message names."""
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{place}{line}: not valid YAML: {getattr(error, 'problem', error)}") from error
