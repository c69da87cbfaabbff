"""The canonical example: a table of slots and its reference descriptions."""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict


class Slot(TypedDict):
    slot: str
    value: str
    row: int  # from 1; a qualifier shares the row of the slot that it qualifies
    subject: NotRequired[str]
    role: NotRequired[str]  # "context" for a value that a text may use but need not
    aliases: NotRequired[list[str]]  # other words that count as the value
    contrary: NotRequired[list[str]]  # words for the slot's other values: "not family friendly" does not say "yes"


Table = list[Slot]


@dataclass
class Example:
    id: str
    table: Table
    references: list[str] = field(default_factory=list)
    category: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)  # passed to rewards, never to the model

    def to_dict(self) -> dict[str, Any]:
        core = {"id": self.id, "table": self.table, "references": self.references, "category": self.category}
        return core | self.extra

    def column(self, name: str) -> str | None:
        """What the user's file has under `name`, be it the id, the category, an extra column or a slot."""
        slots = {slot["slot"]: slot["value"] for slot in reversed(self.table)}
        cells = [("id", self.id), ("category", self.category), *self.extra.items(), *slots.items()]
        return next(
            (str(value) for key, value in cells if value is not None and column_key(key) == column_key(name)), None
        )


def column_key(name: str) -> str:
    """Case, spacing and underscores do not tell columns apart."""
    return " ".join(name.lower().replace("_", " ").split())
