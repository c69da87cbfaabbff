"""Save a sheet with some edits, in the format that the output's name asks for."""

from collections.abc import Iterable
from pathlib import Path

from irltt.errors import InputError
from irltt.sheets.sheet import Sheet
from irltt.tables.example import column_key
from irltt.tables.io.formats.csv_writing import write_csv
from irltt.tables.io.formats.edits import Cells, Edits
from irltt.tables.io.formats.grid import Grid
from irltt.tables.io.formats.workbook import Workbook

WORKBOOKS = (".xlsx", ".xlsm")


def is_sheet_name(path: Path, sheet: Sheet) -> bool:
    """Tell whether an output of this name is to be a spreadsheet. Refuse one that cannot be written for this input."""
    suffix, own = path.suffix.lower(), Path(sheet.name).suffix.lower()
    is_from_text = own == ".txt" or bool(sheet.own.delimiter)
    if suffix in (".xls", ".ods", ".parquet") or (suffix == ".xlsm" != own):
        raise InputError(f"{path}: irltt writes .jsonl, .csv, .tsv and .xlsx")
    if not (is_a_sheet := suffix in (".csv", ".tsv", *WORKBOOKS) or (suffix == ".txt" and is_from_text)):
        return False
    if sheet.grid is None:
        raise InputError(f"{path}: a spreadsheet can only be written for a spreadsheet; name a .jsonl file")
    if suffix in WORKBOOKS and not isinstance(sheet.grid.file, Workbook):
        from irltt.tables.io.formats.workbook_writing import check_fits  # slow to import

        check_fits(sheet.grid.file.rows())
    return is_a_sheet


def save(partial: Path, suffix: str, grid: Grid, edits: Edits, seal: str = "") -> None:
    """Write to `partial` in the format of `suffix`. A workbook holds the `seal` outside its cells."""
    if suffix in WORKBOOKS:
        from irltt.tables.io.formats.workbook_writing import write_workbook

        write_workbook(partial, suffix, grid, edits, seal)
    else:
        write_csv(partial, suffix, grid, edits)


def position(grid: Grid, name: str, is_own: bool = True) -> int:
    """Find a column. Of two with one name, irltt's own is the last, and the user's description is the first."""
    return [column for column, other in enumerate(grid.names) if column_key(other) == column_key(name)][-is_own]


def in_order(sheet: Sheet, rows: Iterable[tuple[int, Cells]]) -> Iterable[tuple[int, Cells]]:
    """Put the edits of the tables' rows in the order of the file. Only joined tables need to be held for that."""
    return sorted(rows, key=lambda pair: pair[0]) if sheet.form.is_joined else rows
