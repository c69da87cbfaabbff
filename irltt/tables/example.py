"""The canonical example: a table of slots and its reference descriptions."""

from dataclasses import dataclass, field
from typing import Any, NotRequired, TypedDict


class Slot(TypedDict):
    slot: str
    value: str
    row: int  # from 1; a qualifier shares the row of the slot that it qualifies
    subject: NotRequired[str]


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
