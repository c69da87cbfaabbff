"""What each of a user's columns is for. This is saved with a model, so that generation reads a file as training did."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from irltt.errors import InputError, unknown
from irltt.tables.example import Example, Slot, column_key
from irltt.tables.io.files import read_text
from irltt.tables.limits import MAX_NESTING
from irltt.tables.records import as_text, as_texts, reference_columns

Aliases = dict[str, dict[str, list[str]]]  # slot, value, phrases

_ROLES = ("context_columns", "reward_columns", "ignore_columns")
_NOTE = "irltt columns: "


@dataclass(frozen=True)
class Columns:
    """A column that is named nowhere here must be mentioned."""

    text_column: str | None = None
    context_columns: Sequence[str] = ()
    reward_columns: Sequence[str] = ()
    ignore_columns: Sequence[str] = ()
    aliases: Aliases = field(default_factory=dict)
    not_references: Sequence[str] = ()  # slots of the training data that are named as references are

    @classmethod
    def of(cls, text_column: str | None = None, aliases: Any = None, **roles: Any) -> "Columns":
        """From what a user gives: a name or several for each role, and aliases as a dict or a YAML file."""
        columns = cls(
            text_column, aliases=_read_aliases(aliases), **{role: as_texts(roles.get(role)) for role in _ROLES}
        )
        named = [column_key(name) for role in _ROLES for name in dict.fromkeys(getattr(columns, role))]
        if twice := [name for name in named if named.count(name) > 1]:
            raise InputError(f"the column {twice[0]!r} is given two roles; choose one")
        return columns

    def updated(self, newer: "Columns") -> "Columns":
        """With what `newer` says in place of what this says about the same columns."""
        roles = {
            role: [name for name in getattr(self, role) if column_key(name) not in newer._roles]
            + [*getattr(newer, role)]
            for role in _ROLES
        }
        return Columns(
            newer.text_column or self.text_column,
            **roles,
            aliases=self.aliases | newer.aliases,
            not_references=sorted({*self.not_references, *newer.not_references}),
        )

    def seen_in(self, examples: Iterable[Example]) -> "Columns":
        names = {column_key(slot["slot"]) for example in examples for slot in example.table}
        return self.updated(Columns(not_references=[name for name in names if reference_columns([name])]))

    def find_texts(self, names: Sequence[str]) -> list[str]:
        """The columns with references: `text_column` if it is there, or those with a usual name and no other use."""
        if self.text_column and (found := reference_columns(names, self.text_column)):
            return found
        return reference_columns(
            [name for name in names if column_key(name) not in (*self._roles, *self.not_references)]
        )

    def without_ignored(self, record: Any, seen: dict[str, None], prefix: str = "", depth: int = 0) -> Any:
        """Before anything is made of them, so that they may hold anything. `seen` collects the names of all columns."""
        if not isinstance(record, Mapping) or depth > MAX_NESTING:
            return record
        seen |= dict.fromkeys(f"{prefix}{name}" for name in record)
        if not self.ignore_columns:
            return record
        return {
            name: self.without_ignored(value, seen, f"{prefix}{name}.", depth + 1)
            for name, value in record.items()
            if self._role(f"{prefix}{name}") != "ignore_columns"
        }

    def apply(self, example: Example) -> Example:
        if not self._roles and not self.aliases:
            return example
        extra = {name: value for name, value in example.extra.items() if self._role(name) != "ignore_columns"}
        table = []
        for slot in example.table:
            role = self._role(slot["slot"])
            if role == "reward_columns":
                extra.setdefault(slot["slot"], slot["value"])
            elif role != "ignore_columns":
                table.append(self._annotated(slot, role))
        if not table:
            raise InputError("the table is empty without its ignored and reward-only columns")
        category = None if self._role("category") == "ignore_columns" else example.category
        return replace(example, table=table, category=category, extra=extra)

    def check_against(self, names: Iterable[str]) -> None:
        """A misspelt name must not let a column through that was to be ignored."""
        known = {part: None for name in names for part in _parts(name)}
        for name in (*self._roles, *map(column_key, self.aliases)):
            if name not in known:
                raise unknown("column", name, known)

    def as_note(self) -> str:
        """For a `Dataset`'s description, which survives splitting and filtering."""
        return _NOTE + json.dumps(asdict(self))

    @classmethod
    def carried_by(cls, source: Any) -> "Columns":
        if isinstance(source, Examples):
            return source.columns
        lines = getattr(getattr(source, "info", None), "description", "").splitlines()
        return next((cls(**json.loads(line.removeprefix(_NOTE))) for line in lines if line.startswith(_NOTE)), cls())

    @cached_property
    def _roles(self) -> dict[str, str]:
        return {column_key(name): role for role in _ROLES for name in getattr(self, role)}

    @cached_property
    def _phrases(self) -> Aliases:
        return {column_key(slot): {v.lower(): p for v, p in values.items()} for slot, values in self.aliases.items()}

    def _role(self, name: str) -> str | None:
        """The most restrictive role of the column, or of a record that it is nested in."""
        found = {self._roles.get(part) for part in _parts(name)}
        return next((role for role in reversed(_ROLES) if role in found), None)

    def _annotated(self, slot: Slot, role: str | None) -> Slot:
        slot = slot.copy()
        if role:
            slot["role"] = "context"
        phrases = self._phrases.get(column_key(slot["slot"]), {})
        if own := phrases.get(slot["value"].lower()):
            slot["aliases"] = own
            if others := [phrase for listed in phrases.values() for phrase in listed if phrase not in own]:
                slot["contrary"] = others
        return slot


class Examples(list[Example]):
    """Examples that remember how their columns were read."""

    def __init__(self, examples: Iterable[Example], columns: Columns) -> None:
        super().__init__(examples)
        self.columns = columns


def _parts(name: str) -> list[str]:
    """The names that reach `maker.address.city`: each of its parts, and each start of it."""
    parts = column_key(name).split(".")
    return [*parts, *(".".join(parts[:end]) for end in range(2, len(parts) + 1))]


def _read_aliases(given: Any) -> Aliases:
    place = "aliases"
    if isinstance(given, str | Path):
        place = str(given)
        try:
            given = yaml.load(read_text(Path(given)), yaml.BaseLoader)  # "yes" and "007" stay as they are
        except yaml.YAMLError as error:
            raise InputError(f"{place}: not valid YAML: {' '.join(str(error).split())}") from error
    given = given or {}
    if not isinstance(given, Mapping) or not all(isinstance(values, Mapping) for values in given.values()):
        raise InputError(f"{place}: expected {{slot: {{value: [phrase, ...]}}}}")
    return {
        str(slot): {as_text(value): as_texts(words) for value, words in values.items()}
        for slot, values in given.items()
    }
