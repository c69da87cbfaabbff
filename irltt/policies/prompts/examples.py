"""Choose, from the user's own described rows, the examples that a table's prompt shows."""

import functools
import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from more_itertools import unique_everseen

from irltt.errors import reading
from irltt.faithfulness.typed import answer_of
from irltt.pretrained.loading import find_file, loading
from irltt.pretrained.saved import EXAMPLES_FILE
from irltt.storage.files import read_json, write_json
from irltt.tables.example import Example, Table, column_key

Shown = tuple[Table, str]  # a table and its description

MOST_EXAMPLES = 500  # that are kept to choose from
_Cells = frozenset[tuple[Any, ...]]


class PromptExamples:
    """Described rows to choose from. A table gets those that are most like it, and never itself."""

    def __init__(self, rows: Iterable[Shown] = ()) -> None:
        self.rows = list(islice(unique_everseen(rows, lambda row: _cells(row[0])), MOST_EXAMPLES))
        self._cells = [_cells(table) for table, _ in self.rows]
        self._traits = list(map(_traits, self._cells))
        self._ranked = functools.lru_cache(4096)(self._rank)

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, other: "PromptExamples") -> "PromptExamples":
        return PromptExamples([*self.rows, *other.rows])

    def __reduce__(self) -> tuple[Any, ...]:
        return PromptExamples, (self.rows,)

    @classmethod
    def of(cls, examples: Iterable[Example]) -> "PromptExamples":
        return cls((each.table, each.references[0]) for each in examples if each.references and not each.is_derived)

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **hub: Any) -> "PromptExamples":
        """Load those that were saved with a model. There are none if it was shared without them."""
        with loading(name := os.path.expanduser(name)):
            path = find_file(name, EXAMPLES_FILE, **hub)
        with reading(path, "a model's example rows"):
            return cls((row["table"], row["text"]) for row in (read_json(path)["rows"] if path else []))

    def save(self, folder: Path) -> None:
        if self.rows:
            write_json(folder / EXAMPLES_FILE, {"rows": [{"table": table, "text": text} for table, text in self.rows]})

    def choose(self, table: Table, count: int) -> list[Shown]:
        """They keep the user's order, so that tables with the same examples share the beginning of their prompts."""
        return [self.rows[number] for number in sorted(self._ranked(_cells(table))[:count])] if count else []

    def _rank(self, cells: _Cells) -> list[int]:
        """A row that holds all of the table's cells is the table itself, even if the table is only a part of it."""
        traits = _traits(cells)
        others = (number for number, own in enumerate(self._cells) if not cells <= own)
        return sorted(
            others, key=lambda number: -len(traits & self._traits[number]) / len(traits | self._traits[number])
        )


def _cells(table: Table) -> _Cells:
    values = (slot.get("stands_for", slot["value"]).lower() for slot in table)
    return frozenset((column_key(slot["slot"]), own, answer_of(slot)) for slot, own in zip(table, values, strict=True))


def _traits(cells: _Cells) -> set[Any]:
    """A column counts once and a value once. A yes or a no counts twice, since it changes a text's wording."""
    answers = {(name, answer) for name, _, answer in cells if answer is not None}
    return {name for name, _, _ in cells} | cells | answers
