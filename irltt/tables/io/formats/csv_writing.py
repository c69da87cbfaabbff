"""Write a spreadsheet as CSV. A row of a CSV file keeps its very characters, apart from the cells that change."""

import re
from collections.abc import Iterator
from pathlib import Path

from irltt.tables.io.formats.csv_files import CsvFile
from irltt.tables.io.formats.edits import Edits, Value
from irltt.tables.io.formats.grid import Grid
from irltt.tables.io.formats.items import Row
from irltt.tables.io.formats.workbook import Formatted

_FORMULA = re.compile(r"\s*(?:[=@]|[+-](?![\d\s.,()%/-]*$))")  # does not match a signed number or a phone number
# A workbook's text becomes a formula in CSV. "-10°C" and "@home" call nothing, and a shop must get them as they are.
_CALL = re.compile(r"\s*(?:=|[@+-].*(?:\w\(|\|.*!))", re.DOTALL)


def write_csv(path: Path, suffix: str, grid: Grid, edits: Edits) -> None:
    """Write in UTF-8. Excel needs the byte-order mark to read that, but a file that came without it stays without."""
    source = grid.file if isinstance(grid.file, CsvFile) else None
    encoding = "utf-8" if source and source.encoding in ("ascii", "utf-8") else "utf-8-sig"
    with path.open("w", encoding=encoding, newline="") as file:
        if source and source.path.suffix.lower() == suffix:
            file.writelines(_as_typed(source, grid, edits))
        else:
            file.writelines(_converted(edits.delimiter.strip("\t") or "," if suffix == ".csv" else "\t", grid, edits))


def _as_typed(source: CsvFile, grid: Grid, edits: Edits) -> Iterator[str]:
    for row, new in edits.by_row(grid):
        line = row.typed.rstrip("\r\n")
        if any(row.texts):
            written = {at: _quoted(_guarded(cell), source.delimiter) for at, cell in new.items()}
            cells = edits.applied(grid, row, _typed_cells(line, row, source.delimiter), written)
            yield source.delimiter.join(map(str, cells)) + row.typed[len(line) :]
        else:
            yield row.typed


def _typed_cells(line: str, row: Row, delimiter: str) -> list[str]:
    """Cut a line into its cells as the reader did, but leave them their quotation marks and spaces."""
    mark = re.escape(delimiter)
    cells = re.findall(rf'((?: *+"(?:[^"]++|"")*+")?[^{mark}]*+){mark}', line + delimiter)
    return cells if len(cells) == len(row.cells) else [_quoted(cell, delimiter) for cell in row.cells]


def _converted(delimiter: str, grid: Grid, edits: Edits) -> Iterator[str]:
    for row, new in edits.by_row(grid):
        own = [_of_workbook(cell) if isinstance(cell, Formatted) else cell for cell in row.cells]
        cells = edits.applied(grid, row, own, {at: _guarded(cell) for at, cell in new.items()})
        yield delimiter.join(_quoted(str(cell), delimiter) for cell in cells) + "\r\n"


def _of_workbook(cell: Formatted) -> str:
    return "'" * (isinstance(cell.value, str) and bool(_CALL.match(cell.value))) + cell.in_full


def _guarded(cell: Value) -> str:
    return f"'{cell}" if _FORMULA.match(str(cell)) else str(cell)


def _quoted(text: str, delimiter: str) -> str:
    needs_quotes = delimiter in text or re.search('^ |["\r\n]', text)
    return '"' + text.replace('"', '""') + '"' if needs_quotes else text
