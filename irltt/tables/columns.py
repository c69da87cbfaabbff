"""The roles of a user's columns. They are saved with a model, so that generation reads a file as training did."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

from irltt.errors import InputError, unknown
from irltt.tables.example import Example, Slot, column_key, is_context
from irltt.tables.limits import MAX_NESTING

Aliases = dict[str, dict[str, list[str]]]  # {slot: {value: [phrase, ...]}}

# From the least restrictive to the most.
ROLES = ("required_columns", "context_columns", "reward_columns", "ignore_columns")

_REFERENCE_NAME = re.compile(r"(text|description|reference)s?[ -]?\d*")
# Shops' names for it, which count where no column has a usual one.
_SHOPS_NAME = re.compile(r"body\W+html\W*|\W*((product|item|long)[ -])?description\W*|description\W+en(glish)?\b.*")

REQUIRED, ALLOWED = "required", "allowed"


@dataclass(frozen=True)
class Columns:
    """Says what each column of a data set is for. The roles that the user gives come first, and then the plan.

    Attributes:
        text_column: The column with the references, if it does not have one of the usual names.
        context_columns: Columns that a text may use but need not mention.
        reward_columns: Columns that only the rewards see.
        ignore_columns: Columns that are dropped.
        aliases: Phrases that count as a mention of a value.
        not_references: Columns with a name such as "reference" that were slots in training, and so stay slots.
        required_columns: Columns that a text must mention even where their value is a "no".
        prompts: Whether a record with a `prompt` or with `messages` is a prompt, as in TRL, and not a table.
        camel_case: Whether a sheet's column such as `priceRange` keeps its capitals, and so is read as two words.
        plan: For each column that has been seen, by its `column_key`: `REQUIRED`, `ALLOWED`, or why it is not told.
        lists: The columns whose cells are cut into items, or `None` for a model that was trained on whole cells.
        is_closed: Whether the plan has all the columns that such tables can have. A knowledge graph's does not.
    """

    text_column: str | None = None
    context_columns: Sequence[str] = ()
    reward_columns: Sequence[str] = ()
    ignore_columns: Sequence[str] = ()
    aliases: Aliases = field(default_factory=dict)
    not_references: Sequence[str] = ()
    required_columns: Sequence[str] = field(default_factory=list)
    prompts: bool = False
    camel_case: bool = True
    plan: dict[str, str] = field(default_factory=dict)
    lists: Sequence[str] | None = field(default_factory=list)
    is_closed: bool = False

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Columns":
        """Read saved roles. What was saved without a plan goes on reading a sheet's names and lists as it did."""
        before_plans: dict[str, Any] = {"camel_case": False, "lists": None} if saved and "plan" not in saved else {}
        return cls(**before_plans | dict(saved))

    @property
    def told(self) -> list[str]:
        """The columns of the plan that a model is shown."""
        return [name for name, role in self.plan.items() if role in (REQUIRED, ALLOWED)]

    @cached_property
    def roles(self) -> dict[str, str]:
        """The role of each column that has one, by its `column_key`."""
        return {column_key(name): role for role in ROLES for name in getattr(self, role)}

    def updated(self, newer: "Columns") -> "Columns":
        """Combine these roles with `newer`, which wins where both name a column."""
        kept = {role: [name for name in getattr(self, role) if column_key(name) not in newer.roles] for role in ROLES}
        return Columns(
            newer.text_column or self.text_column,
            **{role: [*kept[role], *getattr(newer, role)] for role in ROLES},
            aliases=self.aliases | newer.aliases,
            not_references=sorted({*self.not_references, *newer.not_references}),
            prompts=self.prompts or newer.prompts,
            camel_case=self.camel_case and newer.camel_case,
            plan=self.plan | newer.plan,
            lists=None if self.lists is None or newer.lists is None else sorted({*self.lists, *newer.lists}),
            is_closed=self.is_closed or newer.is_closed,
        )

    def seen_in(self, examples: Sequence[Example]) -> "Columns":
        """Record the columns of the training examples, and which of them could be mistaken for references."""
        tables = Counter(name for each in examples for name in {column_key(slot["slot"]) for slot in each.table})
        columns = self.updated(Columns(not_references=list(filter(is_reference_name, tables))))
        if self.prompts or not (new := sorted(tables.keys() - set(self.told))):
            return columns
        needed = {column_key(slot["slot"]) for each in examples for slot in each.table if not is_context(slot)}
        plan = self.plan | {name: REQUIRED if name in needed else ALLOWED for name in new}
        # If a name has come only once, the next table is likely to bring another that has never come.
        is_open = min(tables.values()) == 1 or any("subject" in slot for each in examples for slot in each.table)
        return replace(columns, plan=plan, is_closed=not is_open)

    def reference_columns(self, names: Collection[str]) -> list[str]:
        """Pick the columns with references: `text_column` if present, or those with a usual name and no other use."""
        if self.text_column and (found := [name for name in names if column_key(name) == column_key(self.text_column)]):
            return found
        keys = {name: column_key(name) for name in filter(_may_hold_references, names)}
        free = [name for name, key in keys.items() if key not in self.roles and key not in self.not_references]
        stems = {name: match[1] for name in free if (match := _REFERENCE_NAME.fullmatch(keys[name]))}
        if len(set(stems.values())) > 1:
            listed = " and ".join(map(repr, stems))
            raise InputError(f"{listed} could each be the description; name one with --text-column (text_column)")
        return list(stems) or [name for name in free if _SHOPS_NAME.fullmatch(keys[name])][:1]

    def without_ignored(self, record: Any, seen: dict[str, None], prefix: str = "", depth: int = 0) -> Any:
        """Drop the ignored columns from a record, and add the names of all its columns to `seen`.

        This comes before any cell is turned into text, so an ignored column may hold anything, even bytes.
        """
        if not isinstance(record, Mapping) or depth > MAX_NESTING:
            return record
        seen |= {f"{prefix}{name}": None for name in record}
        if not self.ignore_columns:
            return record
        kept = (name for name in record if self.role_of(f"{prefix}{name}") != "ignore_columns")
        return {name: self.without_ignored(record[name], seen, f"{prefix}{name}.", depth + 1) for name in kept}

    def apply(self, example: Example) -> Example:
        """Mark the slots' roles, attach aliases, move reward-only slots to `extra`, and drop ignored ones."""
        if not self.roles and not self.aliases:
            return example
        extra = {name: value for name, value in example.extra.items() if self.role_of(name) != "ignore_columns"}
        table = []
        for slot in example.table:
            role = self.role_of(slot["slot"])
            if role == "reward_columns":
                extra.setdefault(slot["slot"], slot["value"])
            elif role != "ignore_columns":
                table.append(self._annotated(slot, role))
        if not table:
            raise InputError("the table is empty without its ignored and reward-only columns")
        category = None if self.role_of("category") == "ignore_columns" else example.category
        return replace(example, table=table, category=category, extra=extra)

    def check_text_column(self, names: Collection[str]) -> None:
        """Refuse a `text_column` that the data lacks."""
        if self.text_column and column_key(self.text_column) not in map(column_key, names):
            raise unknown("text column", self.text_column, names)

    def check_roles(self, names: Iterable[str]) -> None:
        """Refuse a column that the data lacks, because a misspelling would let an ignored column through."""
        known = {part: None for name in names for part in _parts(name)}
        for name in (*self.roles, *map(column_key, self.aliases)):
            if name not in known:
                raise unknown("column", name, known)

    def role_of(self, name: str) -> str | None:
        """Return the most restrictive role of the column, or of a record that it is nested in."""
        if not self.roles:
            return None
        return max(filter(None, map(self.roles.get, _parts(name))), key=ROLES.index, default=None)

    def _annotated(self, slot: Slot, role: str | None) -> Slot:
        slot = slot.copy()
        if role:
            slot["role"] = role.removesuffix("_columns")
        name, value = column_key(slot["slot"]), slot["value"].lower()
        if own := self._phrases.get(name, {}).get(value):
            slot["aliases"] = own
            if others := self._contrary(name, value):
                slot["contrary"] = others
        return slot

    @cached_property
    def _phrases(self) -> Aliases:
        """The aliases by `column_key` and lower-case value. Entries that differ only in their spelling are merged."""
        phrases: Aliases = {}
        for name, values in self.aliases.items():
            for value, listed in values.items():
                phrases.setdefault(column_key(name), {}).setdefault(value.lower(), []).extend(listed)
        return phrases

    @cached_property
    def _known_contrary(self) -> dict[tuple[str, str], list[str]]:
        return {}

    def _contrary(self, name: str, value: str) -> list[str]:
        """List the phrases of the column's other values. All the slots with this value share the one list."""
        if (name, value) not in self._known_contrary:
            own, every = set(self._phrases[name][value]), chain.from_iterable(self._phrases[name].values())
            self._known_contrary[name, value] = [phrase for phrase in every if phrase not in own]
        return self._known_contrary[name, value]


NO_ROLES = Columns()


class Examples(list[Example]):
    """A list of examples that also carries the column roles with which they were read."""

    def __init__(self, examples: Iterable[Example], columns: Columns) -> None:
        super().__init__(examples)
        self.columns = columns


def is_reference_name(name: str) -> bool:
    """Tell whether a column is named `text`, `description` or `reference`, with or without a number."""
    return bool(_REFERENCE_NAME.fullmatch(column_key(name)))


@lru_cache(4096)  # the same few names come with every row
def _may_hold_references(name: str) -> bool:
    return is_reference_name(name) or bool(_SHOPS_NAME.fullmatch(column_key(name)))


def _parts(name: str) -> list[str]:
    """List the names by which a role can refer to `maker.address.city`: each part, and each prefix."""
    parts = column_key(name).split(".")
    return [*parts, *(".".join(parts[:end]) for end in range(2, len(parts) + 1))]
