"""Describe the changes to a spreadsheet, so that each format's writer can leave everything else as it is."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from more_itertools import peekable

from irltt.tables.io.formats.grid import Grid
from irltt.tables.io.formats.items import Row

Value = str | float
Cells = Mapping[int, Value]  # by column


@dataclass
class Edits:
    """What is to change in a spreadsheet.

    Attributes:
        rows: The new cells of each row that has any, with the row's number, from the top down.
        added: The names of new columns, which stand from `Grid.width` on.
        removed: The columns to take out.
        yes_or_no: A column in which a workbook is to offer those two words.
        delimiter: For a workbook that becomes a text file, if it is not to be the usual one.
    """

    rows: Iterable[tuple[int, Cells]]
    added: Sequence[str] = ()
    removed: Collection[int] = ()
    yes_or_no: int | None = None
    delimiter: str = ""

    def by_row(self, grid: Grid) -> Iterator[tuple[Row, Cells]]:
        """Yield every row of the file with its new cells. Only the rows of the header and of tables have any."""
        edits = peekable(self.rows)
        for row in grid.file.rows():
            if grid.is_header(row):
                yield row, dict(enumerate(self.added, grid.width))
            else:
                yield row, next(edits)[1] if edits and edits.peek()[0] == row.number else {}
        next(edits, None)  # their source may find a fault only once it is at its end

    def applied(self, grid: Grid, row: Row, cells: Sequence[Value], new: Cells) -> list[Value]:
        """Give a row's `cells` with the `new` ones. Any beyond the header move behind the added columns."""
        if row.number < grid.header.number or not any(row.texts):
            return list(cells)
        own, stray = list(cells[: grid.width]), cells[grid.width :]
        own += [""] * (grid.width + len(self.added) - len(own))
        return [*(new.get(at, cell) for at, cell in enumerate(own) if at not in self.removed), *stray]
