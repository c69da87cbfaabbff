"""Turn the rows of a CSV file or of a workbook's sheet into records."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from irltt.errors import InputError
from irltt.tables.io.added_columns import DRAFT, GENERATED_TEXT, find_added
from irltt.tables.io.formats.items import Item, ReadOptions, Row, up_to
from irltt.tables.io.formats.layout import ROWS_TO_JUDGE, find_header, repeats_the_header, usual_width
from irltt.tables.io.notes import note

_CAMEL_CASE = re.compile(r"[a-z]{2}[A-Z][a-z]")  # but not a unit such as mAh or kWh
_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum:?")


@dataclass
class Sheet:
    """The header and the rows of a CSV file or an xlsx sheet. Iterating over it once gives a record for each row."""

    header: Row
    rows: Iterator[Row]
    skipped: list[Row] = field(default_factory=list)  # the rows under the header that are not tables
    delimiter: str = ","
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        self.names = [" ".join(name.lower().split()) for name in self.header.texts]
        first = list(islice(self.rows, ROWS_TO_JUDGE))
        if DRAFT in self.names:  # only a filled cell tells whose column this is, and kept rows may come first
            column = self.names.index(DRAFT)
            first += [] if any(row.text(column) for row in first) else up_to(self.rows, lambda row: row.text(column))
        self.rows = chain(first, self.rows)
        self.added = find_added(self.names, (row.texts for row in first))

    @property
    def camel_case_names(self) -> dict[str, str]:
        """The names such as `priceRange` as they were typed, by their form in `names`."""
        typed = zip(self.names, self.header.texts, strict=True)
        return {name: " ".join(text.split()) for name, text in typed if _CAMEL_CASE.search(text)}

    def __iter__(self) -> Iterator[Item]:
        checks = {column for key, column in self.added.items() if key != GENERATED_TEXT}
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            if name and column not in checks:
                columns.setdefault(name, []).append(column)
        named = {column for column, name in enumerate(self.names) if name}
        return (self._item(row, columns, named) for row in self.rows)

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


def sheet_of(rows: Iterable[Row], path: Path, options: ReadOptions, **dialect: str) -> Sheet:
    """Find the header among `rows`, and drop the rows that are blank or repeat it."""
    rows = (row for row in rows if any(row.texts) or row.problems)
    if not (top := list(islice(rows, ROWS_TO_JUDGE))):
        raise InputError(f"{path}: the file is empty")
    header, below = find_header(top)
    body = (row for row in chain(below, rows) if row.texts != header.texts)
    skipped = list(islice(body, options.skip_rows))
    if len(below) > len(skipped):
        _note_a_second_header(header, below[len(skipped) :], len(skipped), usual_width(top))
    return Sheet(header, _noting_totals(body, usual_width(top)), skipped, **dialect)


def _note_a_second_header(header: Row, below: list[Row], skipped: int, usual: int) -> None:
    """Units and explanations under the header cannot be told from a table for certain, so they are only reported."""
    row = below[0]
    if (not row.texts[0] and 2 * row.filled <= usual) or repeats_the_header(header, row, below[1:]):
        cure = f"--skip-rows {skipped + 1} (skip_rows), and if it is the header, remove the lines above it"
        note(row.place, f"is read as a table; if it holds units or is a second header, skip it with {cure}")


def _noting_totals(rows: Iterator[Row], usual: int) -> Iterator[Row]:
    row = None
    for row in rows:
        if row.spans and row.filled == 1 < usual:
            note(row.place, "is one merged cell, and is read as a table; remove it if it is a heading")
        yield row
    if row and (_TOTAL.fullmatch(row.texts[0]) or (row.filled == 1 < usual - 1 and not row.spans)):
        note(row.place, "is read as a table; remove it if it is a total or a note")
