"""Read an xlsx sheet, with each value as the spreadsheet shows it."""

import hashlib
import io
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from itertools import islice, repeat
from pathlib import Path
from typing import Any, NamedTuple

from irltt.errors import InputError, reading, unknown
from irltt.tables.io.files import read_bytes
from irltt.tables.io.formats.grid import Grid
from irltt.tables.io.formats.items import STAMP_COLUMN, ReadOptions, Row
from irltt.tables.io.formats.number_formats import in_full, shown
from irltt.tables.limits import MAX_FILE_BYTES

FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)""")
_COLUMNS = re.compile(rb"<(?:\w+:)?col\s([^<>]*)>")
_CONTROL = re.compile("_x(00(?!0D)[01][0-9A-F])_")  # how a workbook holds a character that XML cannot
_MOST_COLUMNS = 16_384


class Formatted(NamedTuple):
    """A workbook's cell with its number format."""

    value: Any
    number_format: str

    @property
    def in_full(self) -> str:
        return in_full(self.value, self.number_format)


class _Merge(NamedTuple):
    columns: range
    rows: range  # by the sheet's own numbers, from 1


_EMPTY = Formatted(None, "General")


def read_xlsx(path: Path, options: ReadOptions) -> Grid:
    """Read the sheet that `options` names, or else the one that irltt wrote into, or the only one with content."""
    with reading(path, "an xlsx workbook"):
        return Grid(Workbook(path, options.sheet), options)


class Workbook:
    """The rows of one sheet, and the bytes of the whole workbook, of which a writer makes its copy."""

    def __init__(self, path: Path, name: str | None) -> None:
        from openpyxl.reader.excel import ExcelReader, load_workbook  # slow to import

        self.path, self.data = path, read_bytes(path)
        self.digest = hashlib.sha256(self.data).hexdigest()
        with zipfile.ZipFile(io.BytesIO(self.data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes; split it")
        reader = ExcelReader(io.BytesIO(self.data), read_only=True, data_only=True)
        with reader.archive, ExitStack() as stack:
            reader.read()
            name = _choose_sheet(reader.wb, path, name)
            self.part = next(link.target for sheet, link in reader.parser.find_sheets() if sheet.name == name)
            xml = reader.archive.read(self.part)  # openpyxl does not list merged or hidden cells when it streams
            formulas: Any = repeat(())
            if FORMULA.search(xml):  # one view has the formulas' results, and a second shows where a formula has none
                written = stack.enter_context(closing(load_workbook(io.BytesIO(self.data), read_only=True)))[name]
                written.reset_dimensions()
                formulas = written.rows
            self._rows = list(_with_merges(map(_row, reader.wb[name].rows, formulas), _merges(xml), path))
        self.hidden: Collection[int] = _hidden_columns(xml)
        filled = (column for row in self._rows for column, text in enumerate(row.texts, 1) if text or row.problems)
        self.width = max(filled, default=0)

    def rows(self) -> Iterator[Row]:
        return iter(self._rows)


def _choose_sheet(book: Any, path: Path, name: str | None) -> str:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs state a wrong size
    if name is not None:
        if name not in sheets:
            raise InputError(f"{path}: {unknown('sheet', name, sheets)}")
        return name
    used = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible" and any(map(any, sheet.values))]
    used = [title for title in used if any(STAMP_COLUMN in row for row in islice(sheets[title].values, 20))] or used
    if len(used) > 1:
        raise InputError(f"{path}: has the sheets {', '.join(map(repr, used))}; name one with --sheet (sheet)")
    return (used or list(sheets))[0]


def _merges(xml: bytes) -> list[_Merge]:
    from openpyxl.utils import range_boundaries

    areas = (range_boundaries(area.decode()) for area in _MERGED.findall(xml))
    return [_Merge(range(left - 1, right), range(top, bottom + 1)) for left, top, right, bottom in areas]


def _hidden_columns(xml: bytes) -> set[int]:
    hidden: set[int] = set()
    for attributes in _COLUMNS.findall(xml):
        own = dict(re.findall(r"""(\w+)=["']([^"']*)""", attributes.decode()))
        if own.get("hidden") in ("1", "true") or float(own.get("width", 1)) == 0:
            hidden.update(range(max(int(own["min"]), 1) - 1, min(int(own["max"]), _MOST_COLUMNS)))
    return hidden


def _row(cells: Any, written: Any) -> tuple[list[Formatted], dict[int, str]]:
    """Return a row's cells, and the reason for each that cannot be read."""
    problems = {}
    for column, cell in enumerate(cells):
        if cell.data_type == "e":
            problems[column] = f"the cell {cell.coordinate} shows the error {cell.value}; mend or empty it"
        elif written and written[column].data_type == "f" and cell.value is None and cell.data_type == "n":
            cure = "open the file in a spreadsheet and save it"
            problems[column] = f"the formula in {written[column].coordinate} has no saved result; {cure}"
    return [Formatted(_unescaped(cell.value), cell.number_format or "General") for cell in cells], problems


def _unescaped(value: Any) -> Any:
    return _CONTROL.sub(lambda code: chr(int(code[1], 16)), value) if isinstance(value, str) else value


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
        yield Row(f"{path}, row {number}", number, [shown(*cell) for cell in cells], cells, problems, spans)
