"""Read column roles from a user's options, or from the data set that carries them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from irltt.errors import InputError
from irltt.tables.cells import as_text, as_texts
from irltt.tables.columns import NO_ROLES, ROLES, Aliases, Columns
from irltt.tables.example import column_key
from irltt.tables.io.files import read_text

_NOTE = "irltt columns: "


def read_roles(text_column: str | None = None, aliases: Any = None, **given: Any) -> Columns:
    """Build `Columns` from a name or a list of names for each role, and from aliases as a dict or a YAML file."""
    roles: dict[str, Any] = {role: as_texts(given.get(role)) for role in ROLES}
    columns = Columns(text_column, aliases=_read_aliases(aliases), **roles)
    named = [column_key(name) for names in roles.values() for name in dict.fromkeys(names)]
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"the column {twice[0]!r} is given two roles; choose one")
    return columns


def as_note(columns: Columns) -> str:
    """Spell the roles as one line of text, which `roles_of` reads back."""
    return _NOTE + json.dumps(columns.to_dict())


def roles_of(source: Any) -> Columns:
    """Return the roles that `Examples` or a `Dataset` from `load_tables` carries. Other sources have none."""
    info = getattr(source, "info", source)
    if isinstance(roles := getattr(info, "columns", None), Columns):
        return roles
    # A data set that was saved or merged has only the note. Older ones have it in their description.
    lines = f"{getattr(info, 'citation', '')}\n{getattr(info, 'description', '')}".splitlines()
    notes = (line.removeprefix(_NOTE) for line in lines if line.startswith(_NOTE))
    return next((Columns.from_dict(json.loads(note)) for note in notes), NO_ROLES)


class _MergingLoader(yaml.BaseLoader):
    """Keeps "yes" and "007" as they are typed, and merges the entries of a key that is given twice."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        merged: dict[str, Any] = {}
        for key, value in node.value:
            name, entry = self.construct_scalar(key), self.construct_object(value, deep=True)
            merged[name] = _merged(merged[name], entry, key.start_mark) if name in merged else entry
        return merged


def _merged(first: Any, second: Any, mark: Any) -> Any:
    if isinstance(first, dict) != isinstance(second, dict):
        raise yaml.MarkedYAMLError(problem="a key is given twice, in two forms", problem_mark=mark)
    if not isinstance(first, dict):
        return as_texts(first) + as_texts(second)
    return first | {key: _merged(first[key], entry, mark) if key in first else entry for key, entry in second.items()}


def _read_aliases(given: Any) -> Aliases:
    place = "aliases"
    if isinstance(given, str | Path):
        place = str(given)
        try:
            given = yaml.load(read_text(Path(given)), _MergingLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{place}: not valid YAML: {' '.join(str(error).split())}") from error
    given = given or {}
    if not isinstance(given, Mapping) or not all(isinstance(values, Mapping) for values in given.values()):
        raise InputError(f"{place}: expected {{slot: {{value: [phrase, ...]}}}}")
    return {str(slot): {as_text(value): as_texts(words) for value, words in given[slot].items()} for slot in given}
