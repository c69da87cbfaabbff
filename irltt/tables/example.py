"""The types that the whole package shares: a slot, a table of slots, and an example."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NotRequired, TypedDict


class Slot(TypedDict):
    """One fact of a table: the name of a column and its value."""

    slot: str
    value: str
    row: int  # from 1; a qualifier shares the row of the slot that it qualifies
    subject: NotRequired[str]
    role: NotRequired[str]  # "context" for a value that a text need not use; "required" demands even a "no"
    aliases: NotRequired[list[str]]  # other words that count as the value
    contrary: NotRequired[list[str]]  # the aliases of the slot's other values, which contradict this one
    stands_for: NotRequired[str]  # the true value, where a model is shown a stand-in for it
    prompt: NotRequired[Any]  # in the first slot of a table that stands for a prompt; see `tables/prompts.py`


Table = list[Slot]

FEEDBACK_KEY = "irltt_feedback"  # in a canonical record


class Feedback(TypedDict):
    """What a person said of one text. Among those of one kind, the text with the higher value is the better."""

    text: str
    kind: str  # "choice", "label" or "rating"
    value: float


@dataclass
class Example:
    """A table together with its reference descriptions. Every reader produces these, and every trainer takes them."""

    id: str
    table: Table
    references: list[str] = field(default_factory=list)
    category: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)  # passed to rewards, never to the model
    is_derived: bool = field(default=False, repr=False)  # irltt made it, so it shows nothing of the user's voice
    feedback: list[Feedback] = field(default_factory=list, repr=False)
    rejected: list[str] = field(default_factory=list, repr=False, compare=False)  # digests of drafts that got a no

    def to_dict(self) -> dict[str, Any]:
        core = {"id": self.id, "table": self.table, "references": self.references, "category": self.category}
        return core | self.extra | ({FEEDBACK_KEY: self.feedback} if self.feedback else {})

    def column(self, name: str) -> str | None:
        """Look up the user's column `name` among the id, the category, the extra columns and the slots."""
        slots = {slot["slot"]: slot["value"] for slot in reversed(self.table)}
        cells = [("id", self.id), ("category", self.category), *self.extra.items(), *slots.items()]
        found = (str(value) for key, value in cells if value is not None and column_key(key) == column_key(name))
        return next(found, None)


def is_context(slot: Slot) -> bool:
    return slot.get("role") == "context"


@lru_cache(4096)  # the same few names come with every row
def column_key(name: str) -> str:
    """Normalise a column's name, so that case, spacing and underscores do not matter."""
    return " ".join(name.lower().replace("_", " ").split())
