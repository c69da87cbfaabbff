"""Read an xlsx sheet, with each value as the spreadsheet shows it."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import repeat
from pathlib import Path
from typing import IO, Any, NamedTuple

from irltt.errors import InputError, reading, unknown
from irltt.tables.io.formats.items import ReadOptions, Row
from irltt.tables.io.formats.number_formats import shown
from irltt.tables.io.formats.spreadsheet import Sheet, sheet_of
from irltt.tables.limits import MAX_FILE_BYTES

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")


class Formatted(NamedTuple):
    """A workbook's cell with its number format, kept so that it can be written back unchanged."""

    value: Any
    number_format: str


class _Merge(NamedTuple):
    columns: range
    rows: range  # by the sheet's own numbers, from 1


_EMPTY = Formatted(None, "General")


def read_xlsx(path: Path, options: ReadOptions) -> Sheet:
    """Read the sheet that `options` names, or else the only visible sheet that holds anything."""
    return sheet_of(_rows(path, options.sheet), path, options)


def _rows(path: Path, name: str | None) -> Iterator[Row]:
    from openpyxl.reader.excel import ExcelReader, load_workbook  # slow to import

    with reading(path, "an xlsx workbook"), ExitStack() as stack:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes; split it")
        reader = ExcelReader(path, read_only=True, data_only=True)
        stack.enter_context(reader.archive)
        reader.read()
        name = _choose_sheet(reader.wb, path, name)
        part = next(link.target for sheet, link in reader.parser.find_sheets() if sheet.name == name)
        merges, has_formulas = _survey(stack.enter_context(reader.archive.open(part)))
        formulas: Any = repeat(())
        if has_formulas:  # one view has the formulas' results, and a second shows where a formula has none
            written = stack.enter_context(closing(load_workbook(path, read_only=True)))[name]
            written.reset_dimensions()
            formulas = written.rows
        yield from _with_merges(map(_row, reader.wb[name].rows, formulas), merges, path)


def _choose_sheet(book: Any, path: Path, name: str | None) -> str:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs state a wrong size
    if name is not None:
        if name not in sheets:
            raise InputError(f"{path}: {unknown('sheet', name, sheets)}")
        return name
    used = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible" and any(map(any, sheet.values))]
    if len(used) > 1:
        raise InputError(f"{path}: has the sheets {', '.join(map(repr, used))}; name one with --sheet (sheet)")
    return (used or list(sheets))[0]


def _survey(part: IO[bytes]) -> tuple[list[_Merge], bool]:
    """Find a sheet's merged cells, and whether it has formulas. openpyxl does not list merges when it streams."""
    from openpyxl.utils import range_boundaries

    merges, has_formulas, rest = [], False, b""
    while chunk := part.read(2**20):
        whole_tags, _, tail = (rest + chunk).rpartition(b">")
        has_formulas = has_formulas or bool(_FORMULA.search(whole_tags + b">"))
        for area in _MERGED.findall(whole_tags):
            left, top, right, bottom = range_boundaries(area.decode())
            merges.append(_Merge(range(left - 1, right), range(top, bottom + 1)))
        rest = tail[-1000:]
    return merges, has_formulas


def _row(cells: Any, written: Any) -> tuple[list[Formatted], dict[int, str]]:
    """Return a row's cells, and the reason for each that cannot be read."""
    problems = {}
    for column, cell in enumerate(cells):
        if cell.data_type == "e":
            problems[column] = f"the cell {cell.coordinate} shows the error {cell.value}; mend or empty it"
        elif written and written[column].data_type == "f" and cell.value is None and cell.data_type == "n":
            cure = "open the file in a spreadsheet and save it"
            problems[column] = f"the formula in {written[column].coordinate} has no saved result; {cure}"
    return [Formatted(cell.value, cell.number_format or "General") for cell in cells], problems


def _with_merges(rows: Iterator[Any], merges: list[_Merge], path: Path) -> Iterator[Row]:
    """Repeat a merged cell in each row that it reaches down into, unless that row is otherwise empty."""
    starting: dict[int, list[_Merge]] = {}
    for merge in merges:
        starting.setdefault(merge.rows.start, []).append(merge)
    reaching: dict[_Merge, tuple[Formatted, str | None]] = {}
    for number, (cells, problems) in enumerate(rows, 1):
        reaching = {merge: content for merge, content in reaching.items() if number in merge.rows}
        if reaching and any(cell.value is not None for cell in cells):
            for merge, (cell, problem) in reaching.items():
                cells += [_EMPTY] * (merge.columns.start + 1 - len(cells))
                cells[merge.columns.start] = cell
                problems |= {merge.columns.start: problem} if problem else {}
        for merge in starting.get(number, []):
            if merge.columns.start < len(cells):
                reaching[merge] = cells[merge.columns.start], problems.get(merge.columns.start)
        spans = [merge.columns for merge in reaching if len(merge.columns) > 1]
        yield Row(f"{path}, row {number}", [shown(*cell) for cell in cells], cells, problems, spans)
