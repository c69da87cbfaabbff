"""Turn the rows of a CSV file or of a workbook's sheet into records."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from irltt.errors import InputError
from irltt.tables.io.formats.items import Item, ReadOptions, Row
from irltt.tables.io.formats.layout import ROWS_TO_JUDGE, find_header, is_a_row_of_keys, repeats_the_header, usual_width
from irltt.tables.io.notes import Notes, note

_CAMEL_CASE = re.compile(r"[a-z]{2}[A-Z]")  # but not a unit such as mAh or kWh
_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum:?")


class GridFile(Protocol):
    """A CSV file or a workbook that has been read into memory."""

    path: Path
    digest: str  # of its bytes
    hidden: Collection[int]  # the columns that a spreadsheet does not show
    width: int  # of its widest row, if its cells have fixed places

    def rows(self) -> Iterator[Row]:
        """Yield every row, whether it is blank, a title, the header or a table."""


class Grid:
    """The header of a spreadsheet, and a record for each row below it. It can be gone through any number of times."""

    def __init__(self, file: GridFile, options: ReadOptions) -> None:
        if not (top := list(islice(filter(_has_content, file.rows()), ROWS_TO_JUDGE))):
            raise InputError(f"{file.path}: the file is empty")
        self.file, self._usual, self._note = file, usual_width(top), Notes()
        self.header, below = find_header(top)
        self.names = [" ".join(name.lower().split()) for name in self.header.texts]
        self.width = max(len(self.names), file.width)
        self._start = below[0].number if below else top[-1].number + 1
        self._skipped = options.skip_rows
        if not self._skipped and below and is_a_row_of_keys(self.header, below[0], below[1:]):
            note(below[0].place, "names the columns again for a program, and is skipped")
            self._skipped = 1
        if len(below) > self._skipped:
            self._note_a_second_header(below[self._skipped :])

    @property
    def camel_case_names(self) -> dict[str, str]:
        """The names such as `priceRange` as they were typed, by their form in `names`."""
        typed = zip(self.names, self.header.texts, strict=True)
        return {name: " ".join(text.split()) for name, text in typed if _CAMEL_CASE.search(text)}

    @property
    def hidden_names(self) -> list[str]:
        return [name for column, name in enumerate(self.names) if column in self.file.hidden]

    def is_header(self, row: Row) -> bool:
        """Tell whether the row is the first of the header, or repeats the header further down."""
        return row.number == self.header.number or row.texts == self.header.texts

    def __iter__(self) -> Iterator[Item]:
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            if name:
                columns.setdefault(name, []).append(column)
        named = {column for column, name in enumerate(self.names) if name}
        return (self._item(row, columns, named) for row in self._body())

    def _body(self) -> Iterator[Row]:
        rows = (row for row in self.file.rows() if row.number >= self._start and _has_content(row))
        row = None
        for row in islice((row for row in rows if not self.is_header(row)), self._skipped, None):
            if row.spans and row.filled == 1 < self._usual:
                self._note(row.place, "is one merged cell, and is read as a table; remove it if it is a heading")
            yield row
        if row and (_TOTAL.fullmatch(row.texts[0]) or (row.filled == 1 < self._usual - 1 and not row.spans)):
            self._note(row.place, "is read as a table; remove it if it is a total or a note")

    def _item(self, row: Row, columns: dict[str, list[int]], named: set[int]) -> Item:
        """Map each column's name to the row's cell, or to a list of cells if several columns share the name."""
        cells: list[Any] = row.texts + [""] * (len(self.names) - len(row.texts))
        for column, problem in row.problems.items():
            cells[column] = InputError(problem)
        record = {name: cells[at[0]] if len(at) == 1 else [cells[i] for i in at] for name, at in columns.items()}
        if len(ids := columns.get("id", [])) > 1:
            listed = " and ".join(f"{self.header.texts[column]!r} (column {column + 1})" for column in ids)
            record["id"] = InputError(f"{listed} could each be the id; rename all but one")
        for column, text in enumerate(row.texts):
            if text and column not in named and not (column == 0 and text.isdigit()):  # pandas and R number rows there
                error = InputError(
                    f"{text!r:.40} is in column {column + 1}, which has no name; "
                    "name the column, or put quotation marks around a value that holds the separator"
                )
                return Item(row.place, error, [row], record)
        return Item(row.place, record, [row])

    def _note_a_second_header(self, below: list[Row]) -> None:
        """Units and explanations cannot be told from a table for certain, so they are only reported."""
        row = below[0]
        if (not row.texts[0] and 2 * row.filled <= self._usual) or repeats_the_header(self.header, row, below[1:]):
            cure = f"--skip-rows {self._skipped + 1} (skip_rows), and if it is the header, remove the lines above it"
            note(row.place, f"is read as a table; if it holds units or is a second header, skip it with {cure}")


def _has_content(row: Row) -> bool:
    return any(row.texts) or bool(row.problems)
