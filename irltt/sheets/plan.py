"""Decide which columns a text must state, which it may state, and which no model is shown."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from more_itertools import map_reduce

from irltt.errors import InputError
from irltt.sheets.stating import Stating, stating
from irltt.tables.columns import ALLOWED, REQUIRED, Columns
from irltt.tables.example import Example, Slot, Table, column_key
from irltt.tables.kinds import bookkeeping, is_listed, is_subjects_name
from irltt.tables.lists import holds_lists, items_of

FEWEST_DESCRIPTIONS = 10  # from which roles are learned
NEARLY_ALWAYS = 0.8

UNSTATED = "no description states it"
UNTRAINED = "the model was not trained on it"
ADDED = "it was not told when irltt wrote this sheet"
_HIDDEN = "it is hidden in the workbook"
_CURE = "--required-columns, --context-columns or --ignore-columns"
_VALUES_TO_JUDGE, _MOST_NAMED = 50, 12


class Plan:
    """Gives each column its role, and applies the roles to examples.

    The first of these that speaks of a column decides: the user's own role; the plan of a model that is being used;
    the descriptions, if there are ten; what marks the column as bookkeeping; and an earlier plan.

    Args:
        columns: The user's roles, and any earlier plan.
        unknown: If the earlier plan is to stand as it is, the reason for leaving out a column that it lacks.
        is_a_shop: Whether the source is a shop's export, whose settings are not told.
        hidden: The columns that a workbook hides.
        stamped: The columns that were told when irltt wrote this sheet, if it did.
    """

    def __init__(
        self,
        columns: Columns,
        unknown: str = "",
        is_a_shop: bool = False,
        hidden: Collection[str] = (),
        stamped: Collection[str] = (),
    ) -> None:
        self._columns, self._unknown, self._is_a_shop, self._stamped = columns, unknown, is_a_shop, stamped
        self._hidden = set(map(column_key, hidden))
        self._stating: dict[str, Stating] = {}
        self._names: dict[str, str] = {}
        self.roles: dict[str, str] = {}  # of this source's columns, by their `column_key`
        self.lists = set(columns.lists or ())
        self.descriptions = 0

    @property
    def is_learned(self) -> bool:
        return self.descriptions >= FEWEST_DESCRIPTIONS

    def survey(self, examples: Sequence[Example]) -> None:
        """Decide on the columns of these examples. Any other is decided on when it first has a value."""
        slots = map_reduce((slot for each in examples for slot in each.table), lambda slot: column_key(slot["slot"]))
        values = {name: list(dict.fromkeys(slot["value"] for slot in own)) for name, own in slots.items()}
        doubts = {name: self._doubt(own[0], values[name]) for name, own in slots.items()}
        if self._columns.lists is not None:
            plain = [name for name, own in slots.items() if not any("aliases" in slot for slot in own)]
            self.lists |= {name for name in plain if not doubts[name] and holds_lists(name, values[name])}
        if not self._unknown and (described := [each for each in examples if each.references]):
            split = [replace(each, table=self._split(each.table)) for each in described]
            self._stating = stating(split, {name for name, doubt in doubts.items() if doubt})
            # Texts that state nothing at all, such as those in another language, show nothing of the roles.
            self.descriptions = len(described) * any(each.exact for each in self._stating.values())
        for name, own in slots.items():
            self._decide(own[0], doubts[name])

    def _doubt(self, slot: Slot, values: Sequence[str]) -> str:
        """Give the reason, if there is one, not to tell a column unless most descriptions do."""
        name, earlier = column_key(slot["slot"]), self._columns.plan.get(column_key(slot["slot"]))
        if earlier in (REQUIRED, ALLOWED) and (self._unknown or name not in self._hidden):
            return ""
        if name in self._hidden:
            return _HIDDEN
        if kind := bookkeeping(slot["slot"], tuple(values[:_VALUES_TO_JUDGE]), self._is_a_shop):
            return f"it holds {kind}"
        return ADDED if self._stamped and name not in self._stamped else ""

    def _decide(self, slot: Slot, doubt: str) -> str:
        name = column_key(slot["slot"])
        self._names[name] = slot["slot"]
        self.roles[name] = self._role(slot, name, doubt)
        return self.roles[name]

    def _role(self, slot: Slot, name: str, doubt: str) -> str:
        earlier, stated = self._columns.plan.get(name), self._stating.get(name, Stating())
        if given := self._columns.role_of(name) or (self._is_a_shop and slot.get("role")):
            return ALLOWED if given.startswith("context") else REQUIRED
        if self._unknown:
            return earlier or (doubt != ADDED and doubt) or self._unknown
        is_optional = self._is_a_shop and is_listed(slot["slot"], "allowed")
        if not self.is_learned and earlier not in (REQUIRED, ALLOWED):
            doubt = doubt or earlier or UNTRAINED * self._columns.is_closed
        if doubt and not (stated.texts > 0.5 and (self.is_learned or doubt != ADDED)):
            return doubt
        if not self.is_learned or (name in map(column_key, self._columns.aliases) and not stated.loose):
            return earlier if earlier in (REQUIRED, ALLOWED) else ALLOWED if is_optional else REQUIRED
        if stated.loose >= NEARLY_ALWAYS and not is_optional:
            return REQUIRED
        return ALLOWED if stated.loose or is_subjects_name(slot["slot"]) else UNSTATED

    def apply(self, example: Example) -> Example:
        """Drop the columns that are not told, mark those that are allowed, and cut lists into their items."""
        table = []
        for slot in example.table:
            role = self.roles.get(column_key(slot["slot"])) or self._decide(slot, self._doubt(slot, [slot["value"]]))
            if role in (REQUIRED, ALLOWED):
                table.append(slot | {"role": "context"} if role == ALLOWED and "role" not in slot else slot)
        if not table:
            name = example.table[0]["slot"]
            problem = f"the table has no column that may be told: {name!r} is not, as {self.roles[column_key(name)]}"
            raise InputError(f"{problem}; name the columns to tell with --required-columns (required_columns)")
        return replace(example, table=self._split(table, renumbered=len(table) < len(example.table)))

    def _split(self, table: Table, renumbered: bool = False) -> Table:
        """A column that has several values in a table, such as its variants' colours, is cut up already."""
        names = [column_key(slot["slot"]) for slot in table] if self.lists else []
        lists = {name for name in self.lists.intersection(names) if names.count(name) == 1}
        items = [items_of(slot["value"]) if column_key(slot["slot"]) in lists else [slot["value"]] for slot in table]
        if not renumbered and all(len(own) == 1 for own in items):
            return table
        rows: dict[object, int] = {}
        slots = (
            (slot, number, item) for slot, own in zip(table, items, strict=True) for number, item in enumerate(own)
        )
        return [
            slot
            | {"value": item, "row": rows.setdefault((slot["row"], number and (slot["slot"], item)), len(rows) + 1)}
            for slot, number, item in slots
        ]

    def to_columns(self, is_closed: bool) -> Columns:
        return self._columns.updated(Columns(plan=dict(self.roles), lists=list(self.lists), is_closed=is_closed))

    def is_news(self) -> bool:
        """Tell whether a column that nobody has spoken of is now left out, or need not be stated."""
        known = self._columns
        return any(role not in (REQUIRED, known.plan.get(n)) and not known.role_of(n) for n, role in self.roles.items())

    def in_words(self, only: Collection[str] = ()) -> str:
        """Say what becomes of each column, or of `only` these. Nothing is said if that goes without saying."""
        roles = {name: role for name, role in self.roles.items() if name in only or not only}
        if not self.is_learned and set(roles.values()) <= {REQUIRED}:
            return ""
        groups = map_reduce(roles, roles.__getitem__, self._worded)
        headings = {REQUIRED: "A text must state", ALLOWED: "A text may state"}
        headings |= {reason: f"Not told, as {reason}" for reason in groups if reason not in headings}
        lines = [f"  {heading}: {_listed(groups[role])}" for role, heading in headings.items() if role in groups]
        source = f", learned from {self.descriptions} descriptions" * self.is_learned
        return "\n".join([f"the columns' roles{source}", *lines, f"  To change a role, use {_CURE}."])

    def _worded(self, name: str) -> str:
        is_learned = self.is_learned and self.roles[name] in (REQUIRED, ALLOWED) and name in self._stating
        is_given = self._columns.role_of(name)
        return self._names[name] + (" (as you say)" if is_given else f" ({self._share(name)})" if is_learned else "")

    def _share(self, name: str) -> str:
        stated = self._stating[name]
        in_other_words = f", {stated.loose - stated.exact:.0%} in other words" * (stated.loose - stated.exact >= 0.1)
        return f"{stated.loose:.0%}{in_other_words}"


def _listed(names: list[str]) -> str:
    shown = names if len(names) < 3 * _MOST_NAMED else names[:_MOST_NAMED]
    return ", ".join(shown) + f", and {len(names) - len(shown)} more" * (len(names) > len(shown))
